//! Checks the options, and turns them into what starts the server.

use std::sync::{Arc, Mutex, OnceLock};

use hallmark_client::http::{self, Endpoint};
use hallmark_client::watch::Observer;
use hallmark_client::{Launch, Revision, connect};
use hallmark_core::Error;
use hallmark_core::json::leaves;
use hallmark_core::scratch::{Contents, PLACEHOLDER};
use hallmark_host::command::Command;
use hallmark_host::sandbox::Confinement;
use hallmark_host::scratch::{Files, Template};
use hallmark_host::secrets::Secrets;
use hallmark_host::user_data::UserData;
use hallmark_host::{confine, environment, launcher};
use hallmark_scorecard::Package;

use crate::{Event, Options, Policy, Suite, Tool, declared, validate};

pub struct Setup {
    pub seed: u64,
    pub launch: Launch,
    pub policy: Policy,
    pub pinned: Option<Revision>,
    pub package: Option<Package>,
}

/// One for each of the server's surfaces.
pub fn prepare(options: &Options, suite: &Suite) -> Result<Vec<Setup>, Error> {
    validate::options(options)?;
    suite.check_selection(&options.test.only)?;
    let no_seed = |cause| Error::Configuration(format!("no seed could be drawn: {cause}"));
    let seed =
        options.test.seed.map_or_else(|| getrandom::u32().map(u64::from).map_err(no_seed), Ok)?;
    let surfaces = options.product_spec().map(|product| product.surfaces);
    let surfaces = surfaces.filter(|surfaces| !surfaces.is_empty()).unwrap_or(&[&[]]);
    surfaces.iter().map(|flags| for_surface(options, seed, flags, suite.observers())).collect()
}

/// What starts the server of `options`, for a check that talks to another than the one under test.
pub fn launch_of(options: &Options) -> Result<Launch, Error> {
    Ok(for_surface(options, 0, &[], Vec::new())?.launch)
}

pub fn package_of(options: &Options) -> Result<Option<Package>, Error> {
    Ok(for_surface(options, 0, &[], Vec::new())?.package)
}

fn for_surface(
    options: &Options,
    seed: u64,
    surface: &[&str],
    observers: Vec<Observer>,
) -> Result<Setup, Error> {
    let product = options.product.as_ref();
    let mut template = match &options.server.fixture {
        Some(path) => Template::of_fixture(path).map_err(|cause| {
            Error::Configuration(format!("the fixture {} cannot be used: {cause}", path.display()))
        })?,
        None => Template::default(),
    };
    for (name, text) in product.iter().flat_map(|product| &product.files) {
        template.add(name, text.clone());
    }
    let endpoint = |url: &String| Endpoint::new(url, &options.http, options.timeouts.call);
    let endpoint = options.http.url.as_ref().map(endpoint).transpose();
    let endpoint = endpoint.map_err(Error::Configuration)?.map(Arc::new);
    // Mistakes are named before anything is downloaded.
    Policy::new(options, &Confinement::Off)?;
    let typed = confine::command(&options.server)?;
    let later = endpoint.as_ref().map(|endpoint| endpoint.later_secrets.clone());
    let mut secrets = secrets(options, seed, typed.as_ref()).with_later(later.unwrap_or_default());
    declared::check_definitions(&options.test.vendor_checks, &secrets)
        .map_err(Error::Configuration)?;
    let server = confined(options, typed, endpoint.as_deref(), &secrets)?;
    tracing::info!("confinement: {}", server.confinement.name().unwrap_or("none"));
    if let Some(command) = &server.command {
        // A launcher may have read more from a file.
        let more = command.env.iter().filter(|pair| !options.server.env.contains(pair));
        let more = more.map(|(name, value)| (name.as_str(), value.as_str()));
        secrets = secrets.with_given(more, &command.directory);
        let named = options.server.flags().into_iter();
        let named = named.chain(options.server.env.iter().map(|(name, value)| (&**name, &**value)));
        let names = named.filter(|(_, value)| value.contains(PLACEHOLDER)).map(|(name, _)| name);
        // It may look for a repository as it starts. A database it makes for itself.
        let names = names
            .filter(|name| ["git", "repo"].iter().any(|sign| name.to_lowercase().contains(sign)));
        template.add_samples(names).map_err(no_scratch)?;
    }
    let user_data = UserData::default();
    let is_exposed = match &server.confinement {
        Confinement::Sandbox(sandbox) => sandbox.may_expose_data(),
        _ => true,
    };
    // A product's data is all in scratch.
    if is_exposed && options.product.is_none() {
        user_data.expose();
    }
    let policy = Policy::new(options, &server.confinement)?;
    let package = server.package.clone();
    let product_flags = product.map(|product| (product.spec.flags)());
    let launch = Launch {
        confinement: server.confinement.clone(),
        connect_gateway: product.and_then(|product| {
            connect::to_a_subcommand(&server, product.spec.gateway?, secrets.canary())
        }),
        connect: connect::to(server, product_flags, secrets.canary(), endpoint.clone()),
        user_data,
        calls: Mutex::default(),
        endpoint,
        surface: surface.iter().map(|flag| (*flag).to_owned()).collect(),
        preparation: product.and_then(|product| product.spec.preparation),
        template,
        secrets,
        timeouts: options.timeouts,
        observers,
        cancel: options.caller.cancel.clone(),
        deadline: Mutex::default(),
        barrier: OnceLock::new(),
        quotas: OnceLock::new(),
        issuers: Default::default(),
        task_tools: OnceLock::new(),
    };
    let pinned = options.test.protocol.as_deref().and_then(Revision::named);
    Ok(Setup { seed, launch, policy, pinned, package })
}

fn confined(
    options: &Options,
    typed: Option<Command>,
    endpoint: Option<&Endpoint>,
    secrets: &Secrets,
) -> Result<confine::Server, Error> {
    #[cfg(feature = "_fuzz")]
    if hallmark_client::memory::MAIN.get().is_some() {
        return Ok(confine::Server::unconfined(typed, Confinement::InMemory));
    }
    let context = confine::Context {
        options: &options.sandbox,
        is_off_loopback: endpoint.is_some_and(|endpoint| !endpoint.is_loopback()),
        secrets,
        cancel: &options.caller.cancel,
        announce: &|| options.announce(Event::Fetching),
    };
    confine::server(typed, context)
}

fn no_scratch(cause: std::io::Error) -> Error {
    Error::Configuration(format!("no scratch directory can be made: {cause}"))
}

/// Every value that the server is given.
fn secrets(options: &Options, seed: u64, command: Option<&Command>) -> Secrets {
    let directory = command.map(|command| command.directory.clone()).unwrap_or_default();
    let package = command.and_then(launcher::subject);
    let mut given = options.server.flags();
    given.retain(|(_, value)| Some(*value) != package.as_deref());
    given.extend(options.server.env.iter().map(|(name, value)| (name.as_str(), value.as_str())));
    // A server may repeat these: it was sent them in a call, or they are in every environment.
    let in_examples = options.test.examples.iter().flat_map(|(_, arguments)| leaves(arguments));
    let in_examples = in_examples.filter_map(|(_, name, value)| Some((name, value.as_str()?)));
    let inherited: Vec<(String, String)> = environment::inherited()
        .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()))
        .filter(|(_, value)| environment::without_credentials(value) != *value)
        .collect();
    let inherited = inherited.iter().map(|(name, value)| (name.as_str(), value.as_str()));
    Secrets::new(seed)
        .with_given(given, &directory)
        .with_secrets_in(in_examples.chain(inherited), &directory)
        .with(http::secrets(&options.http))
}

/// Adds what the server's tools ask for, and returns what inputs may count on finding there, and
/// the files that are new.
pub fn fill_scratch(
    options: &Options,
    launch: &mut Launch,
    tools: &[Tool],
) -> Result<(Contents, Files), Error> {
    let parameters =
        tools.iter().filter_map(|tool| tool.input_schema().get("properties")?.as_object());
    let names = parameters.flat_map(|all| all.keys()).chain(tools.iter().map(|tool| &tool.name));
    let described = tools.iter().filter_map(|tool| tool.definition.get("description")?.as_str());
    // A description speaks of a repository or a database in passing, but not of git or SQLite.
    let described =
        described.flat_map(|text| text.split(|part: char| !part.is_alphanumeric() && part != '-'));
    let described = described.filter(|word| !word.ends_with("-style") && !word.ends_with("-like"));
    let described = described.flat_map(|word| word.split('-'));
    let described = described.filter_map(|word| {
        ["git", "sqlite"].into_iter().find(|sign| word.eq_ignore_ascii_case(sign))
    });
    let texts = names.map(String::as_str).chain(described).filter(|_| options.product.is_none());
    let samples = launch.template.add_samples(texts).map_err(no_scratch)?;
    let typical = launch.template.create().map_err(no_scratch)?;
    let args = options.server.args.iter().filter_map(|arg| arg.to_str());
    let mut given = args.chain(options.server.env.iter().map(|(_, value)| value.as_str()));
    let is_named = given.any(|text| text.contains(PLACEHOLDER));
    Ok((launch.template.contents(typical.path.clone(), is_named), samples))
}
