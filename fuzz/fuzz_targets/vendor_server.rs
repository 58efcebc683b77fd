#![no_main]

hallmark_fuzz::target!(vendor_server, json);
