#![no_main]

hallmark_fuzz::target!(t_battery);
