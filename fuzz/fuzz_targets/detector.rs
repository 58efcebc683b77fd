#![no_main]

hallmark_fuzz::target!(detector);
