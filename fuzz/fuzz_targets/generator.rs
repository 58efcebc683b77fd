#![no_main]

hallmark_fuzz::target!(generator, json);
