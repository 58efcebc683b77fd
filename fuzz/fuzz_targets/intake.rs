#![no_main]

hallmark_fuzz::target!(intake, json);
