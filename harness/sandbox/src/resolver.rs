//! The DNS server of a closed network. It knows every name, and asks no other server.

use simple_dns::rdata::RData;
use simple_dns::{CLASS, Packet, PacketFlag, QTYPE, RCODE, ResourceRecord, TYPE};

use crate::attempt::Attempt;
use crate::names::Names;

pub const PORT: u16 = 53;
/// More than any query has.
pub const LARGEST_QUERY: usize = 4096;
const SECONDS_TO_LIVE: u32 = 60;

/// The reply to `query`, and what the drill should know of it. None if it is no query.
pub fn answer(names: &Names, query: &[u8]) -> Option<(Vec<u8>, Attempt)> {
    let query = Packet::parse(query).ok()?;
    let question = query.questions.first()?;
    let name = question.qname.to_string().to_lowercase();
    let mut reply = Packet::new_reply(query.id());
    reply.set_flags(PacketFlag::RECURSION_DESIRED | PacketFlag::RECURSION_AVAILABLE);
    reply.questions.push(question.clone());
    let mut attempt = Attempt::Resumed;
    match question.qtype {
        QTYPE::TYPE(TYPE::A) => match names.address_of(&name) {
            Some(address) => reply.answers.push(ResourceRecord::new(
                question.qname.clone(),
                CLASS::IN,
                SECONDS_TO_LIVE,
                RData::A(address.into()),
            )),
            None => *reply.rcode_mut() = RCODE::ServerFailure,
        },
        QTYPE::TYPE(TYPE::SRV) => attempt = Attempt::ServiceLookup(name),
        // The name exists, and has no record of that type.
        _ => {}
    }
    Some((reply.build_bytes_vec_compressed().ok()?, attempt))
}

#[cfg(test)]
mod tests {
    use simple_dns::{Name, Question};

    use super::*;

    #[test]
    fn only_a_question_for_an_ipv4_address_gets_a_record() {
        let names = crate::names::tests::names();
        let ask = |name, kind: TYPE| {
            let mut query = Packet::new_query(7);
            let name = Name::new(name).unwrap();
            query.questions.push(Question::new(name, kind.into(), CLASS::IN.into(), false));
            let (reply, attempt) = answer(&names, &query.build_bytes_vec().unwrap()).unwrap();
            let reply = Packet::parse(&reply).unwrap();
            assert_eq!((reply.id(), reply.rcode()), (7, RCODE::NoError));
            let records = reply.answers.into_iter().map(|record| record.rdata.into_owned());
            (records.collect::<Vec<_>>(), attempt)
        };
        let address = names.address_of("mail.test").unwrap();
        assert_eq!(ask("Mail.test", TYPE::A).0, [RData::A(address.into())]);
        assert_eq!(ask("mail.test", TYPE::AAAA).0, []);
        let (records, attempt) = ask("_db._tcp.shop.test", TYPE::SRV);
        assert!(records.is_empty());
        assert!(matches!(attempt, Attempt::ServiceLookup(name) if name == "_db._tcp.shop.test"));
        assert!(answer(&names, b"no query").is_none());
    }
}
