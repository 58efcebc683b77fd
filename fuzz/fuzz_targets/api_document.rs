#![no_main]

hallmark_fuzz::target!(api_document, json);
