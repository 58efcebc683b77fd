//! What most S checks need.

pub(super) use super::model::{Model, Node, name};
pub(super) use super::op::{Approval, ApprovalFlaw, Label, Op, Root, RootFlaw, UNKNOWN};
pub(super) use super::plans::{Chain, Tree};
pub(super) use super::terms::{Budgets, DAY, Narrowing, Row, Terms, budgets};
pub(super) use super::tester::{OK, require_path};
pub(super) use super::{Scenarios, Tester, calls, walks};
pub(super) use crate::checks::product::prelude::*;
