//! Answers the program's DNS queries. Only an allowed name is looked up outside, so that nothing
//! can leave the machine inside a query.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, UdpSocket};
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::thread::Builder;

use simple_dns::rdata::RData;
use simple_dns::{CLASS, Packet, PacketFlag, QTYPE, RCODE, ResourceRecord, TYPE};
use socket2::{Domain, Type};

use super::gateway::Gateway;
use super::namespaces::Network;
use crate::Event;

pub const PORT: u16 = 53;

/// In the full sandbox.
pub fn serve_datagrams(gateway: &Arc<Gateway>, network: &Network) -> io::Result<()> {
    let socket = network.socket(Domain::IPV4, Type::DGRAM)?;
    socket.bind(&SocketAddr::from((Ipv4Addr::LOCALHOST, PORT)).into())?;
    let (socket, gateway, mut query) = (UdpSocket::from(socket), gateway.clone(), [0; 1500]);
    let serve = move || {
        while let Ok((length, asker)) = socket.recv_from(&mut query) {
            if let Some(reply) = query.get(..length).and_then(|query| answer(&gateway, query)) {
                socket.send_to(&reply, asker).ok();
            }
        }
    };
    Builder::new().spawn(serve).map(drop)
}

/// In the weaker sandbox, which has no datagrams. It returns at the end of the stream.
pub fn serve_stream(gateway: &Gateway, mut stream: UnixStream) -> io::Result<()> {
    loop {
        let mut length = [0; 2];
        stream.read_exact(&mut length)?;
        let mut query = vec![0; u16::from_be_bytes(length).into()];
        stream.read_exact(&mut query)?;
        let reply = answer(gateway, &query).ok_or(io::ErrorKind::InvalidData)?;
        stream.write_all(&[&(reply.len() as u16).to_be_bytes(), reply.as_slice()].concat())?;
    }
}

fn answer(gateway: &Gateway, query: &[u8]) -> Option<Vec<u8>> {
    let query = Packet::parse(query).ok()?;
    let question = query.questions.first()?.clone();
    let name = question.qname.to_string().to_ascii_lowercase();
    let mut reply = Packet::new_reply(query.id());
    reply.set_flags(PacketFlag::RECURSION_DESIRED | PacketFlag::RECURSION_AVAILABLE);
    // Libraries ask for these by themselves, and do without an answer.
    let is_incidental = name.ends_with(".arpa")
        || name == "localhost"
        || rustix::system::uname().nodename().to_string_lossy().eq_ignore_ascii_case(&name);
    let is_allowed = gateway.allows_name(&name);
    let address = match is_allowed {
        true => gateway.look_up(&name),
        false if is_incidental => None,
        false => gateway.intercept(&name),
    };
    if address.is_none() && !is_allowed && !is_incidental {
        gateway.tell(Event::Refused(name.clone()));
    }
    match address {
        Some(address) if question.qtype == QTYPE::TYPE(TYPE::A) => {
            let data = RData::A(address.into());
            reply.answers.push(ResourceRecord::new(question.qname.clone(), CLASS::IN, 60, data));
        }
        Some(_) => {}
        None => *reply.rcode_mut() = RCODE::NameError,
    }
    reply.questions.push(question);
    reply.build_bytes_vec().ok()
}
