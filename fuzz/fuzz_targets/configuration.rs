#![no_main]

hallmark_fuzz::target!(configuration, json);
