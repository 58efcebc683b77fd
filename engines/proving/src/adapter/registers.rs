//! A halted core's registers, by number or by the names that its debug stub gives them.

use std::collections::BTreeMap;
use std::io;
use std::sync::LazyLock;

use regex::Regex;

use super::gdb::Gdb;
use crate::Architecture;
use crate::bytes::little_endian;

/// Of the files in a target description.
const INCLUDES: usize = 16;

static ELEMENT: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"(?s)<!--.*?-->|<(reg|xi:include)\s([^>]*)>").ok());

/// The general registers at one moment.
pub struct General {
    values: Vec<u64>,
    pub pc: u64,
}

impl General {
    pub fn get(&self, number: usize) -> u64 {
        self.values.get(number).copied().unwrap_or_default()
    }
}

/// A debug stub, and what its core is.
pub struct Stub {
    pub gdb: Gdb,
    pub architecture: Architecture,
    /// In lower case. They are asked for when one is first needed.
    numbers: Option<BTreeMap<String, usize>>,
}

fn attribute<'a>(attributes: &'a str, name: &str) -> Option<&'a str> {
    attributes.split_once(&format!("{name}=\""))?.1.split('"').next()
}

impl Stub {
    pub fn new(gdb: Gdb, architecture: Architecture) -> Self {
        Self { gdb, architecture, numbers: None }
    }

    pub fn general(&mut self) -> io::Result<General> {
        let (bytes, last) = (self.gdb.registers()?, self.architecture.pc_register());
        let words = bytes.chunks_exact(self.architecture.word()).take(last + 1);
        let values: Vec<u64> = words.map(little_endian).collect();
        let pc = values.get(last).copied();
        let pc = pc.ok_or_else(|| io::Error::other("its debug stub gave too few registers"))?;
        Ok(General { values, pc })
    }

    pub fn set(&mut self, number: usize, value: u64) -> io::Result<()> {
        let bytes = value.to_le_bytes();
        self.gdb.set_register(number, bytes.get(..self.architecture.word()).unwrap_or_default())
    }

    pub fn set_pc(&mut self, value: u64) -> io::Result<()> {
        self.set(self.architecture.pc_register(), value)
    }

    pub fn number_of(&mut self, name: &str) -> io::Result<Option<usize>> {
        if self.numbers.is_none() {
            self.numbers = Some(self.describe()?);
        }
        Ok(self.numbers.as_ref().and_then(|numbers| numbers.get(name).copied()))
    }

    /// `None` if the core has no such register.
    pub fn named(&mut self, name: &str) -> io::Result<Option<u64>> {
        let Some(number) = self.number_of(name)? else { return Ok(None) };
        Ok(self.gdb.register(number)?.map(|bytes| little_endian(&bytes)))
    }

    /// What an agent is shown.
    pub fn all(&mut self) -> io::Result<Vec<(&'static str, u64)>> {
        let mut all = Vec::from_iter(self.architecture.registers().zip(self.general()?.values));
        for name in self.architecture.status_registers() {
            all.extend(self.named(name)?.map(|value| (*name, value)));
        }
        Ok(all)
    }

    /// A register without a number has the one after that of the register before it.
    fn describe(&mut self) -> io::Result<BTreeMap<String, usize>> {
        let (mut files, mut numbers, mut next) =
            (vec!["target.xml".to_owned()], BTreeMap::new(), 0);
        for index in 0..INCLUDES {
            let Some(file) = files.get(index) else { break };
            let text = self.gdb.description(file)?;
            for element in ELEMENT.iter().flat_map(|pattern| pattern.captures_iter(&text)) {
                let attributes = element.get(2).map_or("", |found| found.as_str());
                files.extend(attribute(attributes, "href").map(str::to_owned));
                if let Some(name) = attribute(attributes, "name") {
                    let stated = attribute(attributes, "regnum").and_then(|it| it.parse().ok());
                    let number: usize = stated.unwrap_or(next);
                    numbers.entry(name.to_ascii_lowercase()).or_insert(number);
                    next = number.saturating_add(1);
                }
            }
        }
        Ok(numbers)
    }
}
