#![no_main]

hallmark_fuzz::target!(proving_server, json);
