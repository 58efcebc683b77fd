#![no_main]

hallmark_fuzz::target!(receipt, json);
