#![no_main]

hallmark_fuzz::target!(canonical, json);
