#![no_main]

hallmark_fuzz::target!(span_server, json);
