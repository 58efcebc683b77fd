#![no_main]

hallmark_fuzz::target!(s_battery);
