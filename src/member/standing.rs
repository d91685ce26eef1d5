//! What a pod has heard of its election. Events can be late, repeated or lost, so only the newest count. This module does no
//! I/O.

use std::net::IpAddr;

use super::{
    gate::Route,
    message::{Message, Serial},
};
use crate::api::{Event, NoticeLeader, Token, Uid};

#[derive(Default)]
pub struct Standing {
    pub election: Option<Uid>,
    /// The latest term that the pod has heard of.
    pub term: Option<Token>,
    /// That term's leader, if it is known to lead and is another pod.
    pub leader: Option<NoticeLeader>,
    pub own_ip: Option<IpAddr>,
    pub is_handing_over: bool,
    /// The latest event that has changed any of this.
    latest: Serial,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Age {
    Current,
    /// The event's sender has also sent a later event, which has arrived first.
    Overtaken,
    /// The event is of an earlier term than this one.
    Before(Token),
}

impl Standing {
    pub fn hear(&mut self, message: &Message) -> Age {
        let Message { event, serial, member, .. } = message;
        let is_overtaken = serial.sender == self.latest.sender && serial.number < self.latest.number;
        if message.election != self.election {
            // The last word of a deleted election says nothing about the election that has replaced it.
            if self.election.is_some() && (is_overtaken || *event == Event::NotLeader) {
                return Age::Overtaken;
            }
            *self = Self { election: message.election.clone(), ..Self::default() };
        }
        self.own_ip = member.ip;
        match self.term.filter(|term| message.term < Some(*term)) {
            _ if is_overtaken && *event == Event::StateChanged && message.term <= self.term => return Age::Overtaken,
            Some(later) => return Age::Before(later),
            None => {}
        }
        if *event == Event::StateChanged {
            self.leader = message.leader.clone().filter(|leader| leader.ip.is_some() && leader.ip != member.ip);
            (self.term, self.is_handing_over, self.latest) = (message.term, member.handing_over, serial.clone());
        } else if message.term > self.term {
            (self.term, self.leader, self.latest) = (message.term, None, serial.clone());
        }
        Age::Current
    }

    /// Where the gates pass connections. `serves` says whether this pod leads and has been promoted.
    pub fn route(&self, serves: bool) -> Route {
        match (self.own_ip.filter(|_| serves), self.leader.as_ref().and_then(|leader| leader.ip)) {
            (Some(own), _) => Route::Server(own),
            (None, Some(leader)) => Route::Leader(leader),
            (None, None) if self.is_handing_over => Route::Handover,
            (None, None) => Route::Nowhere,
        }
    }
}
