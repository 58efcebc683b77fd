#![no_main]

hallmark_fuzz::target!(export, json);
