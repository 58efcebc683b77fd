#![no_main]

hallmark_fuzz::target!(card, json);
