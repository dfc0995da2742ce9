//! A signed-in member, with what these tests need to know of them.

use std::ops::Deref;

use crier_tests::Member;
use crier_tests::World;

#[derive(Clone)]
pub struct Colleague {
    pub id: String,
    org: String,
    member: Member,
}

impl Colleague {
    /// `{name}@example.com` accepts an invitation.
    pub async fn join(world: &World, org: &str, name: &str, role: &str) -> Self {
        let member = world.member_of(org, &format!("{name}@example.com"), role).await;
        let row = member.get(format!("/o/{org}/test/members?q={name}@")).await;
        Self { id: format!("user_{}", row.between("/members/user_", "/")), org: org.into(), member }
    }

    /// The address of a page of their org.
    pub fn page(&self, mode: &str, path: &str) -> String {
        format!("/o/{}/{mode}{path}", self.org)
    }

    /// Sends the composer's form, and gives the post's id.
    pub async fn write_post(&self, mode: &str, brand: &str, channel: &str, text: &str) -> String {
        let form = [
            ("brand", brand),
            ("channels", channel),
            ("part", text),
            ("when", "now"),
            ("do", "send"),
            ("shown_brand", brand),
        ];
        let reply = self.post(self.page(mode, "/posts/new"), &form).await;
        reply.location().rsplit('/').next().unwrap().into()
    }
}

impl Deref for Colleague {
    type Target = Member;

    fn deref(&self) -> &Member {
        &self.member
    }
}
