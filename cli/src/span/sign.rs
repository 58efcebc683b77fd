//! `hallmark span root` and `hallmark span approve`.

use std::collections::BTreeSet;
use std::path::PathBuf;

use hallmark_span::limits::TEXT_CHARACTERS;
use hallmark_span::{Approval, Budgets, Grant, Id, Mandate, PrivateKey, Root, Time};
use serde_json::{Value, json};

use super::Store;
use crate::exit::{Exit, Failure, print, tell};
use crate::keys;
use crate::when::{self, TestClock, count};

#[derive(clap::Args)]
#[command(
    after_help = "It prints the arguments for root_register, or with --register the new node's id."
)]
pub struct RootArgs {
    #[command(flatten)]
    signing: Signing,
    /// Sign for the ledger with this public key, on a machine without its directory
    #[arg(long, value_name = "PUBKEY")]
    #[arg(required_unless_present = "data_dir", conflicts_with = "data_dir")]
    ledger: Option<String>,
    /// Register it in --data-dir at once
    #[arg(long, requires = "data_dir", conflicts_with = "ledger")]
    register: bool,
    /// The top agent's name
    #[arg(long, value_name = "NAME")]
    agent: String,
    /// A name that the ledger registers only once [default: random]
    #[arg(long, value_name = "ID")]
    mandate_id: Option<String>,
    /// Your reference for this decision, such as a ticket [default: the mandate id]
    #[arg(long, value_name = "TEXT")]
    approval_ref: Option<String>,

    /// Capabilities, with commas
    #[arg(long, value_name = "NAMES", value_delimiter = ',', help_heading = "Mandate")]
    caps: Vec<String>,
    /// A ceiling for each node, such as on spending
    #[arg(long, value_name = "N", default_value_t = 0, value_parser = count(), help_heading = "Mandate")]
    cap: u64,
    /// Counterparties or resources, with commas
    #[arg(long, value_name = "NAMES", value_delimiter = ',', help_heading = "Mandate")]
    allow: Vec<String>,
    /// When it ends: an RFC 3339 time, or from now as in 30m, 8h or 7d
    #[arg(long, value_name = "WHEN", visible_alias = "exp", help_heading = "Mandate")]
    expires: String,
    /// Levels of sub-agents beneath the top agent
    #[arg(long, value_name = "N", value_parser = count(), help_heading = "Mandate")]
    depth: u64,
    /// A level of privilege
    #[arg(long, value_name = "N", default_value_t = 0, value_parser = count(), help_heading = "Mandate")]
    tier: u64,

    #[command(flatten)]
    budgets: BudgetArgs,
    /// The rate window of the whole tree [default: 3600]
    #[arg(long, value_name = "SECONDS", value_parser = count(), help_heading = "Budgets")]
    rate_window: Option<u64>,
    /// Spawns anywhere in the tree in one window [default: no limit]
    #[arg(long, value_name = "N", value_parser = count(), help_heading = "Budgets")]
    max_subtree_rate: Option<u64>,
}

#[derive(clap::Subcommand)]
pub enum Approve {
    /// Revoke a node and all beneath it, for good; prints the arguments for root_revoke
    Revoke(ApprovalArgs),
    /// Change a node's budgets for future spawns; prints the arguments for budget_set
    Budgets {
        #[command(flatten)]
        approval: ApprovalArgs,
        #[command(flatten)]
        budgets: BudgetArgs,
    },
}

#[derive(clap::Args)]
pub struct ApprovalArgs {
    /// The node's id, as `hallmark span tree` shows it
    #[arg(value_parser = node_id)]
    node: String,
    #[command(flatten)]
    signing: Signing,
    /// Until when it can be used: an RFC 3339 time, or from now as in 30m, 8h or 7d
    #[arg(long, value_name = "WHEN", default_value = "15m")]
    expires: String,
    /// Use it in --data-dir at once
    #[arg(long, requires = "data_dir")]
    apply: bool,
}

#[derive(clap::Args)]
struct Signing {
    /// The owner's private key, from `hallmark key new`
    #[arg(long, value_name = "FILE")]
    key: PathBuf,
    /// The directory of the ledger and its key
    #[arg(long, value_name = "DIR")]
    data_dir: Option<PathBuf>,
    #[command(flatten)]
    clock: TestClock,
}

#[derive(Clone, Copy, clap::Args)]
pub struct BudgetArgs {
    /// Open children at one time
    #[arg(long, value_name = "N", value_parser = count(), help_heading = "Budgets")]
    max_children: u64,
    /// Open descendants at one time
    #[arg(long, value_name = "N", value_parser = count(), help_heading = "Budgets")]
    max_subtree: u64,
    /// Its own spawns in one rate window
    #[arg(long, value_name = "N", value_parser = count(), help_heading = "Budgets")]
    spawn_rate: u64,
}

impl From<BudgetArgs> for Budgets {
    fn from(BudgetArgs { max_children, max_subtree, spawn_rate }: BudgetArgs) -> Self {
        Self { max_children, max_subtree, spawn_rate }
    }
}

impl Signing {
    fn store(&self) -> Option<Store> {
        Some(Store { data_dir: self.data_dir.clone()?, clock: self.clock.clone() })
    }

    fn expiry(&self, when: &str) -> Result<Time, Failure> {
        when::future("--expires", when, self.clock.now()?)
    }
}

/// The tools refuse a longer one, and with it the approval.
fn node_id(text: &str) -> Result<String, String> {
    match text.chars().count() {
        1..=TEXT_CHARACTERS => Ok(text.to_owned()),
        _ => Err(format!("an id has 1 to {TEXT_CHARACTERS} characters")),
    }
}

fn set(names: &[String]) -> BTreeSet<String> {
    names.iter().map(|name| name.trim().to_owned()).filter(|name| !name.is_empty()).collect()
}

fn print_arguments(arguments: &Value) -> Result<Exit, Failure> {
    print(&format!("{arguments}\n"))
}

pub fn root(args: RootArgs) -> Result<Exit, Failure> {
    let (key, exp) = (PrivateKey::load(&args.signing.key)?, args.signing.expiry(&args.expires)?);
    let (caps, allow) = (set(&args.caps), set(&args.allow));
    let mandate = Mandate { caps, cap: args.cap, allow, exp, depth: args.depth, tier: args.tier };
    let grant = Grant { agent: args.agent, mandate, budgets: args.budgets.into() };
    let mut root = Root::new(grant, "", key.public())?;
    root.mandate_id = args.mandate_id.unwrap_or(root.mandate_id);
    root.approval_ref = args.approval_ref.unwrap_or_else(|| root.mandate_id.clone());
    (root.rate_window_s, root.max_subtree_rate) = (args.rate_window, args.max_subtree_rate);
    // A trial, so that a root which is refused leaves no new directory behind.
    root.sign(&key)?;
    let span = args.signing.store().map(|store| store.open(&[key.public()])).transpose()?;
    root.ledger = Some(match &span {
        Some(span) => span.ledger_key(),
        None => keys::public_key(&args.ledger.unwrap_or_default())?,
    });
    let artifact = root.sign(&key)?;
    match span.filter(|_| args.register) {
        Some(mut span) => print(&format!("{}\n", span.register(&artifact, &root.approval_ref)?)),
        None => {
            print_arguments(&json!({"artifact": artifact, "owner_approval_ref": root.approval_ref}))
        }
    }
}

pub fn approve(what: Approve) -> Result<Exit, Failure> {
    let (args, budgets) = match what {
        Approve::Revoke(approval) => (approval, None),
        Approve::Budgets { approval, budgets } => (approval, Some(Budgets::from(budgets))),
    };
    let (node, key) = (Id::from(args.node), PrivateKey::load(&args.signing.key)?);
    let expires_at = args.signing.expiry(&args.expires)?;
    let approval = match budgets {
        Some(budgets) => Approval::set_budgets(&node, budgets, expires_at, &key),
        None => Approval::revoke(&node, expires_at, &key),
    }?;
    let store = args.signing.store().filter(|_| args.apply);
    let span = store.map(|store| store.open_existing(&[key.public()]));
    if !args.apply {
        tell("signed, and not yet in force: give these arguments to the tool, or use --apply");
    }
    match (span.transpose()?, budgets) {
        (Some(mut span), None) => {
            print(&format!("nodes revoked: {}\n", span.revoke(&node, &approval)?.revoked_count))
        }
        (Some(mut span), Some(budgets)) => {
            span.set_budgets(&node, budgets, &approval)?;
            print(&format!("budgets set: {}\n", json!(budgets)))
        }
        (None, None) => print_arguments(&json!({"node_id": node, "owner_approval": approval})),
        (None, Some(budgets)) => print_arguments(
            &json!({"node_id": node, "budgets": budgets, "owner_approval": approval}),
        ),
    }
}
