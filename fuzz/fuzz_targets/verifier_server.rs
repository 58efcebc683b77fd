#![no_main]

hallmark_fuzz::target!(verifier_server, json);
