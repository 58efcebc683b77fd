//! Shrinks any case, whether it was drawn, taken from the boundary pass or given as an example.
//!
//! A failing step can cost a restart or a timeout, so each value has a fixed list of moves, from
//! the boldest down, and a move that works is repeated before the next is tried. That makes a
//! binary search of a length or a number.

use std::collections::BTreeSet;

use hallmark_core::json::fingerprint;
use proptest::strategy::ValueTree;
use serde_json::Value;

use crate::notes::Place;
use crate::number::tidy;
use crate::role::Role;
use crate::sites::{nodes, replaced};
use crate::{Case, Inputs};

/// Single characters are dropped or plainified only in a string this short.
const SHORT: usize = 32;

#[derive(Clone, Copy)]
enum Move {
    Remove,
    Empty,
    DropTail(usize),
    DropHead(usize),
    DropAt(usize),
    Plainify(Option<usize>),
    Set(i64),
    Truncate,
    Divide(f64),
    Subtract(i128),
}

fn moves() -> impl Iterator<Item = Move> {
    let cuts =
        (0..20).rev().flat_map(|power| [Move::DropTail(1 << power), Move::DropHead(1 << power)]);
    [Move::Remove, Move::Empty, Move::Set(0), Move::Set(1), Move::Truncate]
        .into_iter()
        .chain(cuts)
        .chain((0..SHORT).rev().map(Move::DropAt))
        .chain([None].into_iter().chain((0..SHORT).map(Some)).map(Move::Plainify))
        .chain([1e128, 1e32, 1e8, 1e2, 2.0].map(Move::Divide))
        .chain((0..63).rev().map(|power| Move::Subtract(1 << power)))
}

/// A case and the search for a smaller one that stays valid, or invalid in the same way.
#[derive(Clone)]
pub struct CaseTree<'a> {
    inputs: &'a Inputs,
    /// The smallest case that is known to fail.
    best: Case,
    /// The one on trial.
    candidate: Option<Value>,
    tried: BTreeSet<u64>,
    node: usize,
    next_move: usize,
    progressed: bool,
}

impl Inputs {
    pub fn tree(&self, case: Case) -> CaseTree<'_> {
        CaseTree {
            inputs: self,
            best: case,
            candidate: None,
            tried: BTreeSet::new(),
            node: 0,
            next_move: 0,
            progressed: false,
        }
    }
}

impl ValueTree for CaseTree<'_> {
    type Value = Case;

    fn current(&self) -> Case {
        let arguments = self.candidate.as_ref().unwrap_or(&self.best.arguments).clone();
        Case { arguments, flaw: self.best.flaw.clone() }
    }

    fn simplify(&mut self) -> bool {
        if let Some(smaller) = self.candidate.take() {
            self.best.arguments = smaller;
            self.progressed = true;
        }
        self.advance()
    }

    fn complicate(&mut self) -> bool {
        self.candidate.take().is_some() && self.advance()
    }
}

impl<'a> CaseTree<'a> {
    pub fn inputs(&self) -> &'a Inputs {
        self.inputs
    }

    fn advance(&mut self) -> bool {
        let whole = &self.best.arguments;
        let breaches = self.inputs.breaches(whole);
        let keeps_its_kind = |candidate: &Value| match self.best.flaw {
            None => self.inputs.is_valid(candidate),
            Some(_) => self.inputs.breaches(candidate) == breaches,
        };
        self.tried.insert(fingerprint(whole));
        let nodes = nodes(whole);
        loop {
            while let Some((pointer, place)) = nodes.get(self.node) {
                for (index, step) in moves().enumerate().skip(self.next_move) {
                    let Some(candidate) = self.apply(step, pointer, place) else { continue };
                    if self.tried.insert(fingerprint(&candidate)) && keeps_its_kind(&candidate) {
                        self.next_move = index;
                        self.candidate = Some(candidate);
                        return true;
                    }
                }
                (self.node, self.next_move) = (self.node + 1, 0);
            }
            if !std::mem::take(&mut self.progressed) {
                return false;
            }
            self.node = 0;
        }
    }

    fn apply(&self, step: Move, pointer: &str, place: &Place) -> Option<Value> {
        let whole = &self.best.arguments;
        let smaller = match (step, whole.pointer(pointer)?) {
            (Move::Remove, _) => return removed(whole, pointer),
            (_, Value::String(text)) => self.smaller_text(step, text, place)?.into(),
            (_, Value::Array(items)) => shorter(step, items)?.into(),
            (Move::Empty, Value::Bool(true)) => false.into(),
            (_, number @ Value::Number(_)) => smaller_number(step, number)?,
            _ => return None,
        };
        Some(replaced(whole, pointer, smaller))
    }

    /// Only the free part of a path or host shrinks: half of a real path is another real path.
    fn smaller_text(&self, step: Move, text: &str, place: &Place) -> Option<String> {
        let role = self.inputs.role(place);
        let (before, after) = role.frame();
        let free = text.strip_prefix(before)?.strip_suffix(after)?;
        if role == Role::Free && free.contains('/') && !matches!(step, Move::Empty) {
            return None;
        }
        let characters: Vec<char> = free.chars().collect();
        let free: String = match step {
            Move::Plainify(only) if only.is_none() || characters.len() <= SHORT => {
                let plain = |(index, character): (usize, &char)| {
                    if only.is_none_or(|only| only == index) { 'a' } else { *character }
                };
                characters.iter().enumerate().map(plain).collect()
            }
            _ => shorter(step, &characters)?.into_iter().collect(),
        };
        Some(format!("{before}{free}{after}"))
            .filter(|text| role.is_harmless(text, self.inputs.setting.is_contained))
    }
}

fn removed(whole: &Value, pointer: &str) -> Option<Value> {
    let (parent, name) = pointer.rsplit_once('/')?;
    let mut whole = whole.clone();
    match whole.pointer_mut(parent)? {
        Value::Object(members) => members.remove(&name.replace("~1", "/").replace("~0", "~"))?,
        Value::Array(items) if items.len() <= SHORT => items.remove(name.parse().ok()?),
        _ => return None,
    };
    Some(whole)
}

fn shorter<T: Clone>(step: Move, items: &[T]) -> Option<Vec<T>> {
    match step {
        Move::Empty => Some(Vec::new()),
        Move::DropTail(count) => items.get(..items.len().checked_sub(count)?).map(<[T]>::to_vec),
        Move::DropHead(count) => items.get(count..).map(<[T]>::to_vec),
        Move::DropAt(index) if items.len() <= SHORT => {
            Some([items.get(..index)?, items.get(index + 1..)?].concat())
        }
        _ => None,
    }
}

fn smaller_number(step: Move, number: &Value) -> Option<Value> {
    let size = number.as_f64()?;
    match step {
        Move::Set(small) if size.abs() > small as f64 || size.fract() != 0.0 => Some(small.into()),
        Move::Truncate if size.fract() != 0.0 => Some(tidy(size.trunc())),
        Move::Divide(divisor) if size.abs() >= divisor => Some(tidy((size / divisor).trunc())),
        Move::Subtract(amount) => {
            let exact = number.as_number()?.as_i128().filter(|exact| exact.abs() >= amount)?;
            serde_json::Number::from_i128(exact - amount * exact.signum()).map(Value::Number)
        }
        _ => None,
    }
}
