#![no_main]

hallmark_fuzz::target!(stand_in);
