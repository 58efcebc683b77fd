#![no_main]

hallmark_fuzz::target!(elf);
