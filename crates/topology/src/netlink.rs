//! Asks the kernel for its RDMA device indexes, which sysfs does not show.

use std::collections::BTreeMap;
use std::os::fd::AsRawFd;

use netlink_packet_core::{
    NLM_F_DUMP, NLM_F_REQUEST, NetlinkBuffer, NlasIterator, parse_string, parse_u32,
};
use nix::sys::socket::{
    AddressFamily, MsgFlags, SockFlag, SockProtocol, SockType, recv, send, setsockopt, socket,
    sockopt,
};
use nix::sys::time::TimeVal;

// From the kernel's rdma/rdma_netlink.h.
const NLDEV_GET: u16 = 5 << 10 | 1;
const ATTRIBUTE_INDEX: u16 = 1;
const ATTRIBUTE_NAME: u16 = 2;
const NLMSG_DONE: u16 = nix::libc::NLMSG_DONE as u16;
const HEADER_BYTES: usize = 16;

pub fn rdma_indexes() -> Option<BTreeMap<String, u32>> {
    let flags = SockFlag::SOCK_CLOEXEC;
    let socket =
        socket(AddressFamily::Netlink, SockType::Raw, flags, SockProtocol::NetlinkRDMA).ok()?;
    setsockopt(&socket, sockopt::ReceiveTimeout, &TimeVal::new(2, 0)).ok()?;
    send(socket.as_raw_fd(), &request()?, MsgFlags::empty()).ok()?;

    let mut indexes = BTreeMap::new();
    let mut buffer = vec![0; 64 << 10];
    loop {
        let size = recv(socket.as_raw_fd(), &mut buffer, MsgFlags::empty()).ok()?;
        let mut rest = &buffer[..size];
        while !rest.is_empty() {
            let message = NetlinkBuffer::new(rest).ok()?;
            match message.message_type() {
                NLDEV_GET => indexes.extend(device(message.payload())),
                NLMSG_DONE => return Some(indexes),
                _ => return None,
            }
            rest = rest.get((message.length() as usize).next_multiple_of(4)..).unwrap_or_default();
        }
    }
}

fn request() -> Option<[u8; HEADER_BYTES]> {
    let mut bytes = [0; HEADER_BYTES];
    bytes[..4].copy_from_slice(&(HEADER_BYTES as u32).to_ne_bytes());
    let mut header = NetlinkBuffer::new(&mut bytes).ok()?;
    header.set_message_type(NLDEV_GET);
    header.set_flags(NLM_F_REQUEST | NLM_F_DUMP);
    Some(bytes)
}

fn device(payload: &[u8]) -> Option<(String, u32)> {
    let value = |kind| {
        let mut attributes = NlasIterator::new(&payload).ok()?;
        attributes.find(|attribute| attribute.kind() == kind).map(|found| found.value().to_vec())
    };
    Some((parse_string(&value(ATTRIBUTE_NAME)?).ok()?, parse_u32(&value(ATTRIBUTE_INDEX)?).ok()?))
}
