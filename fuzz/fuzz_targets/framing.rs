#![no_main]

hallmark_fuzz::target!(framing);
