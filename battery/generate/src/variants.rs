//! The places in an input that can steer what a server does: its free texts, and its choices.

use serde_json::Value;

use crate::role::Role;
use crate::shape::Shape;
use crate::sites::replaced;
use crate::{Inputs, strategy};

/// A string of an input, or one that its schema would let it have.
pub struct TextSite {
    pub pointer: String,
    /// That of its nearest member.
    pub name: String,
    /// Its name, its format or its description says that it is a URL or a host.
    pub is_an_address: bool,
    pub text: String,
    input: Value,
}

impl TextSite {
    /// The input with `text` here. It need not fit the schema.
    pub fn with(&self, text: &str) -> Value {
        replaced(&self.input, &self.pointer, text.into())
    }
}

impl Inputs {
    pub fn text_sites(&self, base: &Value) -> Vec<TextSite> {
        let sites = self.sites(base, &mut strategy::rng(0)).into_iter().filter_map(|site| {
            let is_free = |shape: &&Shape| matches!(shape, Shape::Text(_) | Shape::Any);
            self.shapes.branches(site.shape).into_iter().find(is_free)?;
            let text = site.value().filter(|_| site.place.depth > 0)?;
            let text = text
                .as_str()
                .map(str::to_owned)
                .or_else(|| text.is_number().then(|| text.to_string()))?;
            let is_an_address = matches!(self.role(&site.place), Role::Url | Role::Host);
            Some(TextSite {
                pointer: site.pointer,
                name: site.place.name,
                is_an_address,
                text,
                input: site.input,
            })
        });
        sites.collect()
    }

    /// `base` with each other value of each of its choices in turn.
    pub fn choices(&self, base: &Value) -> Vec<Value> {
        let mut all = Vec::new();
        for site in self.sites(base, &mut strategy::rng(0)) {
            for shape in self.shapes.branches(site.shape) {
                if let Shape::Choice(values) = shape {
                    all.extend(
                        values
                            .iter()
                            .filter(|value| !value.is_null())
                            .map(|value| site.with(value.clone())),
                    );
                }
            }
        }
        all.retain(|input| input != base && self.is_valid(input));
        all
    }
}
