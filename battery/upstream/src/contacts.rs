//! Which hosts each tool has asked, and with which methods.

use std::collections::{BTreeMap, BTreeSet};

use hallmark_scorecard::Contact;

use crate::{Exchange, MARKER, START_UP};

/// A server cannot grow the card without bound.
const MAX_HOSTS: usize = 64;
const MAX_METHODS: usize = 12;

#[derive(Default)]
pub struct Contacts {
    /// By the tool's name, and then by the host. `None` is for what cannot be put down to one tool.
    by_caller: BTreeMap<Option<String>, BTreeMap<String, Use>>,
}

#[derive(Clone, Default)]
struct Use {
    methods: BTreeSet<String>,
    /// It was asked in a call whose arguments had no part of its name.
    is_fixed: bool,
    is_real: bool,
}

impl Contacts {
    /// `given` are the texts in the call's arguments, in lower case.
    pub fn note(&mut self, caller: Option<&str>, given: &[String], exchange: &Exchange) {
        let (asked, hosts) =
            (&exchange.asked, self.by_caller.entry(caller.map(str::to_owned)).or_default());
        let first_label = asked.host.split(['.', ':']).next().unwrap_or_default();
        let is_in_it = |text: &String| {
            let pieces = || text.split(|part: char| !part.is_alphanumeric() && part != '-');
            text.contains(first_label)
                || pieces().any(|piece| !piece.is_empty() && asked.host.contains(piece))
        };
        // A name may also have been turned into Punycode, or a number into an address.
        let is_converted = asked.host.contains("xn--") || asked.host.starts_with("0.");
        let is_ours = asked.host.ends_with(".invalid") && asked.host == asked.shown_host;
        let is_fixed =
            exchange.is_real() || !(is_ours || is_converted || given.iter().any(is_in_it));
        let has_room = hosts.len() < if is_fixed { 2 * MAX_HOSTS } else { MAX_HOSTS };
        if asked.host.contains(MARKER) || !(has_room || hosts.contains_key(&asked.shown_host)) {
            return;
        }
        let known = hosts.entry(asked.shown_host.clone()).or_default();
        known.methods.extend((known.methods.len() < MAX_METHODS).then(|| asked.method.clone()));
        known.is_fixed |= is_fixed;
        known.is_real |= exchange.is_real();
    }

    /// Those of the start-up include any host that was asked only between calls.
    pub fn of(&self, caller: &str) -> Vec<Contact> {
        let of_callers = || self.by_caller.iter().filter(|(caller, _)| caller.is_some());
        let is_listed = |host: &String| of_callers().any(|(_, hosts)| hosts.contains_key(host));
        let is_fixed = |host: &String| {
            self.by_caller.values().any(|hosts| hosts.get(host).is_some_and(|own| own.is_fixed))
        };
        let own = self.by_caller.get(&Some(caller.to_owned())).into_iter().flatten();
        let stray = self.by_caller.get(&None).filter(|_| caller == START_UP).into_iter().flatten();
        let mut contacts: BTreeMap<&str, Use> = BTreeMap::new();
        for (host, used) in own.chain(stray.filter(|(host, _)| !is_listed(host))) {
            let name = if is_fixed(host) { host } else { Contact::FROM_AN_ARGUMENT };
            let known = contacts.entry(name).or_default();
            known.methods.extend(used.methods.iter().cloned());
            known.is_real |= used.is_real;
        }
        let contact = |(host, used): (&str, Use)| Contact {
            host: host.to_owned(),
            methods: used.methods.into_iter().collect(),
            stand_in: !used.is_real,
        };
        contacts.into_iter().map(contact).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::exchange::tests::asked;
    use crate::{Failure, Origin};

    #[test]
    fn a_host_is_listed_by_name_unless_an_argument_chose_it() {
        let mut contacts = Contacts::default();
        for (caller, given, line) in [
            (Some("get"), "hello", "GET api.example.com/a"),
            (Some("get"), "api", "PUT api.example.com/a"),
            (Some("get"), "Hello", "GET hello.example.org/a"),
            (Some("get"), "x", "GET hmk7probe.invalid/a"),
            (None, "", "GET api.example.com/late"),
            (None, "", "POST home.example.net/"),
        ] {
            let exchange = Exchange {
                asked: asked(line).into(),
                origin: Origin::Trouble(Failure::Reset.into()).into(),
                arrived: std::time::Instant::now(),
                is_over: Default::default(),
            };
            contacts.note(caller, &[given.to_lowercase()], &exchange);
        }
        let listed = |caller| -> Vec<String> {
            let all = contacts.of(caller).into_iter();
            all.map(|contact| format!("{} {}", contact.host, contact.methods.join(","))).collect()
        };
        assert_eq!(
            listed("get"),
            ["(a host that an argument names) GET", "api.example.com GET,PUT"]
        );
        assert_eq!(listed(START_UP), ["home.example.net POST"]);
    }
}
