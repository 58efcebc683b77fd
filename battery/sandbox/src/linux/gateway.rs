//! The sandbox's only way to other hosts: it relays connections to those that are allowed, and
//! hands the intercepted ones to the caller.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::net::{
    IpAddr, Ipv4Addr, Ipv6Addr, Shutdown, SocketAddr, TcpListener, TcpStream, ToSocketAddrs,
};
use std::os::fd::AsFd;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::Builder;
use std::time::Duration;

use socket2::{Domain, Socket, Type};

use super::channel::{Channel, Report};
use super::namespaces::Network;
use super::{failed, resolver, sys};
use crate::{Destination, Event, Host, Interception, Plan};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// Each connection takes threads of the supervisor's, so only so many are served at once.
const MAX_CONNECTIONS: usize = 256;

/// The first of the addresses that stand for hosts without one in IPv4. The range is never routed.
const MADE_UP: Ipv4Addr = Ipv4Addr::new(198, 18, 0, 1);

/// The first of the addresses that intercepted names get. It is an ordinary one, since a careful
/// program refuses reserved ones. No packet is ever sent to it.
const INTERCEPTED: Ipv4Addr = Ipv4Addr::new(93, 184, 0, 1);

/// Each listener takes a thread. Past half of this, the intercepted names share one address.
const MAX_LISTENERS: usize = 256;

/// What becomes of a connection.
pub enum Route {
    /// To this allowed host.
    Outside(String),
    Caller(Destination),
    /// With what was asked for.
    Refused(String),
}

pub struct Gateway {
    hosts: Vec<Host>,
    interception: Option<Interception>,
    connections: Channel,
    /// `None` in the weaker sandbox, whose network is the machine's.
    network: Option<Network>,
    caller: Arc<Channel>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The allowed names that each address stands for.
    names: BTreeMap<IpAddr, BTreeSet<String>>,
    /// The other names that have been looked up, in the order of their addresses.
    intercepted: Vec<String>,
    /// Where we listen inside.
    relayed: BTreeSet<SocketAddr>,
}

impl Gateway {
    pub fn open(
        plan: &Plan,
        network: Option<Network>,
        caller: Arc<Channel>,
        connections: Channel,
    ) -> io::Result<Arc<Self>> {
        let (hosts, interception) = (plan.hosts.clone(), plan.interception.clone());
        let state = Mutex::default();
        let gateway = Arc::new(Self { hosts, interception, connections, network, caller, state });
        // The program may know these addresses without asking, as from `/etc/hosts`.
        for name in plan.hosts.iter().filter_map(|host| host.name.as_deref()) {
            gateway.look_up(name);
        }
        let Some(network) = &gateway.network else { return Ok(gateway) };
        resolver::serve_datagrams(&gateway, network).map_err(failed("starting the resolver"))?;
        if let Some(address) = plan.inbound {
            let outside =
                TcpListener::bind(address).map_err(failed(format!("opening {address}")))?;
            let inward = gateway.clone();
            relay(outside, move || inward.connect_inside(address.port()))?;
        }
        Ok(gateway)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn tell(&self, event: Event) {
        self.caller.send(&Report::Event(event), &[]).ok();
    }

    pub fn allows_name(&self, name: &str) -> bool {
        self.hosts.iter().any(|host| host.name.as_deref().is_none_or(|allowed| allowed == name))
    }

    /// The address by which the program is to know an allowed name, if that name exists.
    pub fn look_up(&self, name: &str) -> Option<Ipv4Addr> {
        let found: Vec<IpAddr> = (name, 0).to_socket_addrs().ok()?.map(|one| one.ip()).collect();
        let mut state = self.state();
        let made_up = Ipv4Addr::from_bits(MADE_UP.to_bits() + state.names.len() as u32);
        let in_version_4 = |address: &IpAddr| match address {
            IpAddr::V4(address) => Some(*address),
            IpAddr::V6(_) => None,
        };
        let given = found.iter().find_map(in_version_4).unwrap_or(made_up);
        for address in found.into_iter().chain([given.into()]) {
            state.names.entry(address).or_default().insert(name.to_owned());
        }
        Some(given)
    }

    /// The address of a name that is not allowed, if its connections are intercepted.
    pub fn intercept(&self, name: &str) -> Option<Ipv4Addr> {
        self.interception.as_ref()?;
        let names = &mut self.state().intercepted;
        let number = names.iter().position(|known| known == name).unwrap_or(names.len());
        if number == names.len() && number < MAX_LISTENERS / 2 {
            names.push(name.to_owned());
        }
        Some(Ipv4Addr::from_bits(INTERCEPTED.to_bits() + number as u32))
    }

    pub fn route(&self, address: SocketAddr) -> Route {
        let (allowed, port) = (self.allowed(address), address.port());
        let is_intercepted = self.interception.as_ref().is_some_and(|covered| {
            let is_covered = match is_local(address) {
                true => covered.loopback_ports.contains(&port),
                false => address.is_ipv4(),
            };
            (is_covered || allowed.is_ok()) && !covered.skipped_ports.contains(&port)
        });
        match (allowed, is_intercepted) {
            (Ok(host), false) => Route::Outside(host),
            (Ok(host), true) => Route::Caller(Destination { host, port, is_allowed: true }),
            (Err(host), true) => Route::Caller(Destination { host, port, is_allowed: false }),
            (Err(host), false) => Route::Refused(format!("{host}:{port}")),
        }
    }

    /// The allowed host that `address` stands for. If there is none, the error has its name.
    fn allowed(&self, address: SocketAddr) -> Result<String, String> {
        let mut names = self.state().names.get(&address.ip()).cloned().unwrap_or_default();
        names.extend(is_local(address).then(|| "localhost".to_owned()));
        let is_allowed = |name: &&String| {
            self.hosts.iter().any(|host| {
                host.port.is_none_or(|port| port == address.port())
                    && host.name.as_ref().map_or(*name != "localhost", |allowed| allowed == *name)
            })
        };
        names.iter().find(is_allowed).cloned().ok_or_else(|| match (names.first(), address.ip()) {
            (Some(name), _) => name.clone(),
            (None, IpAddr::V4(own)) => {
                let number = own.to_bits().wrapping_sub(INTERCEPTED.to_bits()) as usize;
                self.state().intercepted.get(number).cloned().unwrap_or_else(|| own.to_string())
            }
            (None, IpAddr::V6(own)) => format!("[{own}]"),
        })
    }

    /// In the full sandbox, makes `address` lead to the same port of `host`.
    pub fn relay_to(&self, address: SocketAddr, host: String) -> io::Result<()> {
        let Some(listener) = self.listen_inside(address)? else { return Ok(()) };
        relay(listener, move || connect_outside(&host, address))
    }

    /// In the full sandbox, makes `address` lead to the caller.
    pub fn lead_to_caller(self: Arc<Self>, address: SocketAddr, to: Destination) -> io::Result<()> {
        let Some(listener) = self.listen_inside(address)? else { return Ok(()) };
        let accept = move || {
            for stream in listener.incoming().map_while(Result::ok) {
                self.connections.send(&to, &[stream.as_fd()]).ok();
            }
        };
        Builder::new().spawn(accept).map(drop)
    }

    /// In the weaker sandbox: one end of a connection whose other end the caller gets.
    pub fn connect_to_caller(&self, to: &Destination) -> io::Result<TcpStream> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let near = TcpStream::connect(listener.local_addr()?)?;
        loop {
            // Another program of this machine may have been quicker.
            let (far, peer) = listener.accept()?;
            if peer == near.local_addr()? {
                return self.connections.send(to, &[far.as_fd()]).map(|()| near);
            }
        }
    }

    /// `None` if we listen there already.
    fn listen_inside(&self, address: SocketAddr) -> io::Result<Option<TcpListener>> {
        let (Some(network), mut state) = (&self.network, self.state()) else { return Ok(None) };
        if state.relayed.contains(&address) {
            return Ok(None);
        } else if state.relayed.len() >= MAX_LISTENERS {
            return Err(io::ErrorKind::QuotaExceeded.into());
        }
        state.relayed.insert(address);
        let socket = network.socket(Domain::for_address(address), Type::STREAM)?;
        if let (IpAddr::V4(own), false) = (address.ip(), is_local(address)) {
            // It fails if the address is there already, for another port.
            sys::configure_loopback(&socket, Some((state.relayed.len(), own))).ok();
        }
        socket.bind(&address.into()).and_then(|()| socket.listen(128))?;
        Ok(Some(socket.into()))
    }

    fn connect_inside(&self, port: u16) -> io::Result<TcpStream> {
        let network = self.network.as_ref().ok_or(io::ErrorKind::NotConnected)?;
        let attempt = |address: IpAddr| {
            let address = SocketAddr::new(address, port);
            let socket: Socket = network.socket(Domain::for_address(address), Type::STREAM)?;
            socket.connect(&address.into()).map(|()| socket.into())
        };
        attempt(Ipv4Addr::LOCALHOST.into()).or_else(|_| attempt(Ipv6Addr::LOCALHOST.into()))
    }
}

pub fn is_local(address: SocketAddr) -> bool {
    address.ip().is_loopback() || address.ip().is_unspecified()
}

/// To the `address` that the program asked for, or else to another of `host`'s.
pub fn connect_outside(host: &str, address: SocketAddr) -> io::Result<TcpStream> {
    let is_made_up =
        matches!(address.ip(), IpAddr::V4(own) if own.octets()[..2] == MADE_UP.octets()[..2]);
    match is_made_up {
        true => TcpStream::connect((host, address.port())),
        false => {
            TcpStream::connect_timeout(&address, CONNECT_TIMEOUT).or_else(|cause| match host {
                "localhost" => TcpStream::connect((host, address.port())),
                _ => Err(cause),
            })
        }
    }
}

/// Joins each connection to `listener` with one that `connect` makes.
fn relay(
    listener: TcpListener,
    connect: impl Fn() -> io::Result<TcpStream> + Send + Sync + 'static,
) -> io::Result<()> {
    let connect = Arc::new(connect);
    let accept = move || {
        for near in listener.incoming().map_while(Result::ok) {
            if Arc::strong_count(&connect) <= MAX_CONNECTIONS {
                let connect = connect.clone();
                Builder::new().spawn(move || connect().and_then(|far| join(&near, &far))).ok();
            }
        }
    };
    Builder::new().spawn(accept).map(drop)
}

fn join(near: &TcpStream, far: &TcpStream) -> io::Result<()> {
    let pass = |mut from: &TcpStream, mut to: &TcpStream| {
        to.set_nodelay(true).ok();
        let passed = io::copy(&mut from, &mut to);
        to.shutdown(if passed.is_ok() { Shutdown::Write } else { Shutdown::Both }).ok();
    };
    std::thread::scope(|scope| {
        let back = Builder::new().spawn_scoped(scope, || pass(far, near))?;
        pass(near, far);
        back.join().map_err(|_| io::Error::other("a relay failed"))
    })
}
