//! What most B checks need.

pub(super) use super::check_list::{self, CheckList, Item, Kind};
pub(super) use super::forging::{any_mutations, each_mutated, mutated, resigned};
pub(super) use super::model::{self, Op};
pub(super) use super::oracle::{self, population};
pub(super) use super::tester::{Card, recording, require_match, result_hash, sample_id};
pub(super) use super::{CONFIGURATION, Scenarios, TOOLS, Tester, VENDOR_TOOLS, token};
pub(super) use crate::checks::product::prelude::*;
