#![no_main]

hallmark_fuzz::target!(pack, json);
