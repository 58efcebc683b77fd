//! What most B checks need.

pub(super) use super::check_list::{self, CheckList, Item, Kind};
pub(super) use super::forging::{mutated, resigned};
pub(super) use super::model::{self, Op};
pub(super) use super::oracle::{self, population};
pub(super) use super::tester::{Card, recording, result_hash, wrong};
pub(super) use super::{CONFIGURATION, Scenarios, TOOLS, Tester, VENDOR_TOOLS, token};
pub(super) use crate::checks::product::prelude::*;
