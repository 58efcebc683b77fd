//! The commands that make or use the owner's and Herald's keys.

use std::collections::BTreeMap;
use std::path::PathBuf;

use hallmark_core::text::printable;
use hallmark_evidence::{Clock, Digest, MAX_SAFE_INTEGER, PrivateKey, PublicKey, Time};
use hallmark_proving::limits::DOCUMENT_BYTES;
use hallmark_proving::{
    BoardGrant, Bounds, Caps, Class, Constraints, Mandate, Owner, Pin, Range, Tier, sign_build,
};
use serde_json::Value;

use super::Store;
use crate::card::read_json;
use crate::exit::{Exit, Failure, print, say, tell};
use crate::keys;
use crate::when::{self, count, word};

const HERALD_KEY: &str = "proving-herald.pem";
const OWNER_KEY: &str = "proving-owner.pem";

#[derive(clap::Args)]
pub struct Init {
    /// Where to make it
    #[arg(value_name = "DIR")]
    directory: PathBuf,
    /// The public key that signs mandates and pins [default: proving-herald.pem in HALLMARK_HOME, made if need be]
    #[arg(long, value_name = "PUBKEY")]
    herald: Option<String>,
    /// The public key that signs arms [default: proving-owner.pem there]
    #[arg(long, value_name = "PUBKEY")]
    owner: Option<String>,
    /// For tests: bind it to a test clock, the RFC 3339 time in FILE
    #[arg(long, value_name = "FILE")]
    test_clock: Option<PathBuf>,
}

#[derive(clap::Args)]
pub struct PinArgs {
    /// The artifact; its file name becomes its artifact_ref
    file: PathBuf,
    #[command(flatten)]
    store: Store,
    #[command(flatten)]
    terms: Terms,
    /// Herald's private key, or a mandate's build key [default: proving-herald.pem in HALLMARK_HOME]
    #[arg(long, value_name = "FILE")]
    key: Option<PathBuf>,
}

#[derive(clap::Args)]
#[command(
    after_help = "Put the artifact in the bench's artifacts/, and the pin in its pins/ as ID.json."
)]
pub struct SignArgs {
    /// The artifact
    file: PathBuf,
    #[command(flatten)]
    terms: Terms,
    /// The private key that a mandate has as its --build-key
    #[arg(long, value_name = "FILE")]
    key: PathBuf,
}

/// What a pin says.
#[derive(clap::Args)]
struct Terms {
    /// A new name for the pin, which becomes its pin_ref
    #[arg(long)]
    id: String,
    /// What the artifact is
    #[arg(long, default_value = "elf", value_parser = word::<Class>())]
    class: Class,
    /// Only for this board
    #[arg(long, value_name = "ID")]
    board: Option<String>,
    /// Only for boards with this part
    #[arg(long, value_name = "PART")]
    device_part: Option<String>,
    /// Only for these revisions of a board
    #[arg(long, value_name = "REVISIONS", value_delimiter = ',')]
    board_rev: Option<Vec<String>>,
    /// How long it holds, as in 30m, 8h or 7d, or until an RFC 3339 time [default: for good]
    #[arg(long = "for", value_name = "WHEN")]
    until: Option<String>,
    /// Who approved it [default: herald, or the build key]
    #[arg(long, value_name = "NAME")]
    approver: Option<String>,
    #[command(flatten)]
    manifest: Manifest,
}

#[derive(clap::Args)]
pub struct Manifest {
    /// A JSON object on how it was built, such as {"source_commit": …, "toolchain": …}, for its pin
    #[arg(long, value_name = "FILE")]
    pub manifest: Option<PathBuf>,
}

#[derive(clap::Args)]
pub struct MandateArgs {
    #[command(flatten)]
    store: Store,
    /// A new name for the mandate, which becomes its mandate_ref
    #[arg(long)]
    id: String,
    /// The boards' exact ids
    #[arg(long, value_name = "IDS", required = true, value_delimiter = ',')]
    board: Vec<String>,
    /// T0 reads, T1 loads, runs and types, T2 switches power, T3 writes boot media
    #[arg(long, required = true, value_delimiter = ',', value_parser = word::<Tier>())]
    tiers: Vec<Tier>,
    /// The pins that may be loaded
    #[arg(long, value_name = "IDS", value_delimiter = ',')]
    pin: Vec<String>,
    /// A public key whose own pins may be loaded too, such as that of a CI job: 64 hex digits, or a PEM file
    #[arg(long, value_name = "PUBKEY")]
    build_key: Vec<String>,
    /// How long it holds, as in 30m, 8h or 7d, or until an RFC 3339 time
    #[arg(long = "for", value_name = "WHEN")]
    until: String,
    /// RAM that memory_write may change, as in 0x200000:0x1000 [default: none]
    #[arg(long, value_name = "START:LENGTH", value_delimiter = ',', value_parser = range)]
    writable: Vec<Range>,
    /// The agent's public key: 64 hex digits, or a PEM file [default: agent.pem in DIR]
    #[arg(long, value_name = "PUBKEY")]
    agent: Option<String>,
    /// On whose behalf the agent works
    #[arg(long, value_name = "NAME", default_value = "owner")]
    principal: String,
    /// Herald's private key [default: proving-herald.pem in HALLMARK_HOME]
    #[arg(long, value_name = "FILE")]
    key: Option<PathBuf>,

    /// Loads and persistent writes
    #[arg(long, value_name = "N", default_value_t = 100, value_parser = count(), help_heading = "Caps, over all sessions")]
    max_loads: u64,
    /// Times that power_set brings a board up
    #[arg(long, value_name = "N", default_value_t = 100, value_parser = count(), help_heading = "Caps, over all sessions")]
    max_power_cycles: u64,
    /// Bytes of memory and registers read
    #[arg(long, value_name = "N", default_value_t = 1 << 30, value_parser = count(), help_heading = "Caps, over all sessions")]
    max_read_bytes: u64,
    /// Bytes that memory_write and console_write send
    #[arg(long, value_name = "N", default_value_t = 16 << 20, value_parser = count(), help_heading = "Caps, over all sessions")]
    max_write_bytes: u64,
    /// Sessions opened
    #[arg(long, value_name = "N", default_value_t = 100, value_parser = count(), help_heading = "Caps, over all sessions")]
    max_sessions: u64,
    /// The length of one session's lease
    #[arg(long, value_name = "SPAN", default_value = "1h", value_parser = span)]
    lease: u64,
}

#[derive(clap::Args)]
pub struct ArmArgs {
    #[command(flatten)]
    store: Store,
    /// The session's id, as `hallmark proving sessions` shows it
    #[arg(long, value_name = "ID")]
    session: String,
    /// Refuse unless the session holds this board
    #[arg(long, value_name = "ID")]
    board: Option<String>,
    /// A file in the bench's recovery/ that says how to bring the board back, such as restore-capture
    #[arg(long, value_name = "NAME")]
    recovery_path_ref: String,
    /// How long it holds, if the session lasts
    #[arg(long = "for", value_name = "WHEN", default_value = "15m")]
    until: String,
    /// The owner's private key [default: proving-owner.pem in HALLMARK_HOME]
    #[arg(long, value_name = "FILE")]
    key: Option<PathBuf>,
}

fn range(text: &str) -> Result<Range, &'static str> {
    let parsed = text.split_once(':').and_then(|(start, length)| {
        let in_hex = || length.parse().ok().map(|hallmark_proving::Address(length)| length);
        let length = length.parse().ok().or_else(in_hex).filter(|length| *length > 0)?;
        Some(Range { start: start.parse().ok()?, length })
    });
    parsed.ok_or("expected an address and a length, such as 0x200000:0x1000 or 0x200000:4096")
}

fn span(text: &str) -> Result<u64, &'static str> {
    let seconds = hallmark_evidence::seconds_in(text)
        .filter(|seconds| (1..=MAX_SAFE_INTEGER).contains(seconds));
    seconds.ok_or("expected a span such as 90s, 30m or 8h")
}

fn private_key(given: Option<PathBuf>, usual: &str) -> Result<PrivateKey, Failure> {
    let path = given.map_or_else(|| keys::home().map(|home| home.join(usual)), Ok)?;
    PrivateKey::load(&path)
        .map_err(|cause| Failure::usage(format!("{cause}; give the key with --key FILE")))
}

pub fn init(Init { directory, herald, owner, test_clock }: Init) -> Result<Exit, Failure> {
    let real = |path: &std::path::Path| {
        let path = std::path::absolute(path).ok()?;
        path.ancestors()
            .find_map(|part| Some(part.canonicalize().ok()?.join(path.strip_prefix(part).ok()?)))
    };
    let key = |given: Option<String>, usual: &str| {
        if let Some(given) = given {
            return Ok((keys::public_key(&given)?, "as given".to_owned()));
        }
        let both = real(&keys::home()?).zip(real(&directory));
        if both.is_some_and(|(home, bench)| home.starts_with(bench)) {
            let why = "HALLMARK_HOME is inside DIR, and the keys that give authority must not be";
            return Err(Failure::usage(why));
        }
        let path = keys::kept_key(usual)?;
        Ok((PublicKey::load(&path)?, path.display().to_string()))
    };
    let (herald, owner) = (key(herald, HERALD_KEY)?, key(owner, OWNER_KEY)?);
    let made =
        Owner::init(&directory, herald.0, owner.0, test_clock.map_or(Clock::System, Clock::Test))?;
    let agent = made.bench().agent_key();
    say([
        format!("boards  {}", made.bench().board_ids()?.join(", ")),
        format!("herald  {} signs mandates and pins ({})", herald.0, herald.1),
        format!("owner   {} signs arms ({})", owner.0, owner.1),
        format!("agent   {} calls the tools ({})", PublicKey::load(&agent)?, agent.display()),
        format!("bridge  {} seals packs; give it to whoever checks them", made.bridge_key()?),
    ])
}

impl Manifest {
    pub fn read(&self) -> Result<BTreeMap<String, Value>, Failure> {
        let Some(path) = &self.manifest else { return Ok(BTreeMap::new()) };
        serde_json::from_value(read_json(path, DOCUMENT_BYTES)?)
            .map_err(|_| Failure::in_file(path, "a build manifest must be a JSON object"))
    }
}

impl Terms {
    /// Makes the pin for a digest and a size.
    fn pin(self, now: Time, approver: String) -> Result<impl FnOnce(Digest, u64) -> Pin, Failure> {
        let expires_at = self.until.map(|until| when::future("--for", &until, now)).transpose()?;
        let target_constraints = Constraints {
            board_id: self.board,
            device_part: self.device_part,
            board_revs: self.board_rev,
        };
        let build = self.manifest.read()?;
        Ok(move |artifact_sha256, size_bytes| Pin {
            pin_id: self.id,
            artifact_sha256,
            artifact_class: self.class,
            size_bytes,
            target_constraints,
            approver_identity: self.approver.unwrap_or(approver),
            expires_at,
            build,
        })
    }
}

pub fn sign(SignArgs { file, terms, key }: SignArgs) -> Result<Exit, Failure> {
    let key = PrivateKey::load(&key)?;
    let record = sign_build(&file, &key, terms.pin(Time::now(), key.public().to_string())?)?;
    print(&format!("{record:#}\n"))
}

pub fn pin(args: PinArgs) -> Result<Exit, Failure> {
    let (owner, now) = (args.store.owner()?, args.store.clock.now()?);
    let key = private_key(args.key, HERALD_KEY)?;
    let is_herald = key.public() == owner.herald()?;
    let approver = if is_herald { "herald".to_owned() } else { key.public().to_string() };
    let (pin, remarks) = owner.pin(&args.file, &key, args.terms.pin(now, approver)?)?;
    remarks.iter().for_each(|remark| tell(&printable(&format!("note: {remark}"))));
    let Pin { pin_id, artifact_sha256, size_bytes, artifact_class, .. } = pin;
    say([
        format!("pin_ref       {pin_id}"),
        format!("artifact_ref  {}", args.file.file_name().unwrap_or_default().display()),
        format!("sha256        {artifact_sha256} ({size_bytes} bytes, {artifact_class})"),
    ])
}

pub fn mandate(args: MandateArgs) -> Result<Exit, Failure> {
    let (owner, now) = (args.store.owner()?, args.store.clock.now()?);
    let usual_agent = || Ok(PublicKey::load(&owner.bench().agent_key())?);
    let expires_at = when::future("--for", &args.until, now)?;
    let grant = |board_id| BoardGrant { board_id, tiers: args.tiers.clone() };
    let mandate = Mandate {
        mandate_id: args.id,
        agent_identity: args.agent.map_or_else(usual_agent, |given| keys::public_key(&given))?,
        principal: args.principal,
        boards: args.board.into_iter().map(grant).collect(),
        pins: args.pin.iter().map(|id| owner.pin_hash(id)).collect::<Result<_, _>>()?,
        build_keys: args
            .build_key
            .iter()
            .map(|given| keys::public_key(given))
            .collect::<Result<_, _>>()?,
        writable: args.writable,
        caps: Caps {
            max_loads: args.max_loads,
            max_power_cycles: args.max_power_cycles,
            max_read_bytes: args.max_read_bytes,
            max_write_bytes: args.max_write_bytes,
        },
        session_bounds: Bounds {
            not_before: now,
            expires_at,
            max_duration_s: args.lease,
            max_sessions: args.max_sessions,
        },
    };
    let path = owner.mandate(&mandate, &private_key(args.key, HERALD_KEY)?)?;
    if !args.tiers.contains(&Tier::T0) {
        tell("warning: without T0 the agent cannot attest a board, and so cannot change one");
    }
    say([
        format!("mandate_ref  {}", mandate.mandate_id),
        format!("expires      {expires_at}"),
        format!("file         {}", path.display()),
    ])
}

pub fn arm(args: ArmArgs) -> Result<Exit, Failure> {
    let ArmArgs { store, session, board, recovery_path_ref, until, key } = args;
    let until = when::future("--for", &until, store.clock.now()?)?;
    let key = private_key(key, OWNER_KEY)?;
    let board =
        store.owner()?.arm((&session, board.as_deref()), &recovery_path_ref, until, &key)?;
    say([format!("{session} may write the boot media of {board} until {until}, or its close")])
}
