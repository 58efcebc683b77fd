#![no_main]

hallmark_fuzz::target!(b_battery);
