//! People who use the dashboard, over plain HTTP.

use reqwest::Method;

use crate::{Api, Reply, World, http_client};

pub const PASSWORD: &str = "correct horse battery staple";

/// A browser with no scripts, which holds at most one cookie and follows no redirect.
#[derive(Clone)]
pub struct Member {
    pub url: String,
    pub email: String,
    /// `name=value`. It is empty for someone who has not signed in.
    pub cookie: String,
    pub csrf: String,
}

impl Reply {
    /// `name=value` of the cookie with this name, if the reply sets it.
    pub fn cookie(&self, name: &str) -> Option<String> {
        let lines = self.headers.get_all("set-cookie").iter().filter_map(|line| line.to_str().ok());
        let mut pairs = lines.filter_map(|line| line.split(';').next());
        pairs
            .find(|pair| pair.trim_start_matches("__Host-").starts_with(&format!("{name}=")))
            .map(String::from)
    }

    /// Where it redirects to, which it must.
    #[track_caller]
    pub fn location(&self) -> &str {
        self.header("location").unwrap_or_else(|| panic!("expected a redirect, but {self}"))
    }

    /// The page must have this status, and show these words.
    #[track_caller]
    pub fn shows(&self, status: u16, words: &str) {
        assert!(
            self.status == status && self.text().contains(words),
            "expected {status} `{words}`, but {self}"
        );
    }

    /// The text between the first `before` and the next `after`.
    #[track_caller]
    pub fn between(&self, before: &str, after: &str) -> String {
        let text = self.text();
        let found = text.split_once(before).and_then(|(_, rest)| rest.split_once(after));
        found.unwrap_or_else(|| panic!("expected `{before}`, but {self}")).0.into()
    }
}

impl Member {
    pub fn signed_out(url: &str, email: &str) -> Self {
        Self { url: url.into(), email: email.into(), cookie: String::new(), csrf: String::new() }
    }

    /// The same person in the session that `reply` starts.
    pub async fn entering(&self, reply: &Reply) -> Self {
        let cookie =
            reply.cookie("crier_session").unwrap_or_else(|| panic!("expected a session, but {reply}"));
        let member = Self { cookie, ..self.clone() };
        Self { csrf: member.get("/account").await.between("name=\"csrf\" content=\"", "\""), ..member }
    }

    /// Sends the sign-in form from another browser.
    pub async fn try_password(&self, password: &str) -> Reply {
        let form = [("email", self.email.as_str()), ("password", password)];
        Self::signed_out(&self.url, "").post("/sign-in", &form).await
    }

    /// The same session, on another replica.
    pub fn at(&self, url: &str) -> Self {
        Self { url: url.into(), ..self.clone() }
    }

    /// A caller whose every request carries the session and its CSRF token.
    pub fn api(&self) -> Api {
        Api::new(&self.url, "").with_header("cookie", &self.cookie).with_header("x-csrf-token", &self.csrf)
    }

    fn request(&self, method: Method, path: &str) -> reqwest::RequestBuilder {
        http_client().request(method, format!("{}{path}", self.url)).header("cookie", &self.cookie)
    }

    pub async fn get(&self, path: impl AsRef<str>) -> Reply {
        Reply::to(self.request(Method::GET, path.as_ref())).await
    }

    /// Sends a form, with the CSRF token.
    pub async fn post(&self, path: impl AsRef<str>, fields: &[(&str, &str)]) -> Reply {
        let form = [&[("csrf", self.csrf.as_str())], fields].concat();
        Reply::to(self.request(Method::POST, path.as_ref()).form(&form)).await
    }
}

impl World {
    /// What the addresses of the first org's pages begin with, in `test` or `live` mode.
    pub fn base(&self, mode: &str) -> String {
        format!("/o/{}/{mode}", self.org)
    }

    /// The path of a new invitation.
    pub async fn invitation(&self, org: &str, email: &str, role: &str) -> String {
        let link = self.run(&["admin", "members", "invite", email, "--org", org, "--role", role]).await.ok();
        link[link.find("/invitations/").expect("a link")..].trim().into()
    }

    /// `{role}@example.com`, a new member of the first org who has just signed in.
    pub async fn member(&self, role: &str) -> Member {
        self.member_of(&self.org, &format!("{role}@example.com"), role).await
    }

    /// A new user, whose password is [`PASSWORD`].
    pub async fn member_of(&self, org: &str, email: &str, role: &str) -> Member {
        let (path, guest) =
            (self.invitation(org, email, role).await, Member::signed_out(&self.crier.url, email));
        guest.entering(&guest.post(path, &[("password", PASSWORD)]).await).await
    }
}
