//! Confirming who one is before a sensitive act.
//!
//! The page takes the place of the refusal and carries the refused form along. Once the person has
//! confirmed, a 307 has the browser send that form again, so nothing is typed twice or kept on the server.

use axum::http::StatusCode;

use crate::form::CSRF_FIELD;
use crate::pages::prelude::*;
use crate::session::{Door, own_address};
use crate::visit::Frame;

pub(crate) const NEEDED: &str = "reauthentication_required";
const OWN_FIELDS: [&str; 3] = [CSRF_FIELD, "confirm_password", "confirm_passkey"];

pub fn add(routes: &mut Routes) {
    routes.personal().post("/confirm", confirm);
}

#[derive(Template)]
#[template(path = "sign_in/confirm.html")]
struct ConfirmPage<'a> {
    v: &'a Frame,
    form: &'a Form,
    action: String,
}

impl ConfirmPage<'_> {
    fn carried(&self) -> Vec<(&str, &str)> {
        self.form.fields().filter(|(name, _)| !OWN_FIELDS.contains(name)).collect()
    }

    /// A form cannot be carried through an identity provider, so that way leads back to a page.
    fn provider_action(&self) -> String {
        let next = if self.form.fields().next().is_none() { &self.v.path } else { self.v.base() };
        format!("/sign-in/sso?{}", Form::of([("next", next)]).encode())
    }
}

/// `sent` is the form, if the refused request had one.
pub(crate) fn ask(v: &Frame, sent: Option<&Form>) -> Response {
    let query = Form::of([("next", v.address().as_str()), ("resend", sent.map_or("", |_| "1"))]).encode();
    let (empty, action) = (Form::default(), format!("/confirm?{query}"));
    (StatusCode::FORBIDDEN, show(ConfirmPage { v, form: sent.unwrap_or(&empty), action })).into_response()
}

async fn confirm(v: Personal, door: Door, form: Form) -> Result {
    let session = &v.person.session;
    let confirmed = match form.get("confirm_passkey") {
        "" => door.sign_in.confirm_with_password(&door.visitor, session, form.get("confirm_password")).await,
        answer => door.sign_in.confirm_with_passkey(session, answer).await,
    };
    if let Err(refusal) = confirmed {
        let form = form.refused(refusal)?;
        return show_form(&form, ConfirmPage { v: &v, form: &form, action: v.address() });
    }
    let mut onward = redirect(own_address(v.query.get("next")), "");
    if v.query.checked("resend") {
        *onward.status_mut() = StatusCode::TEMPORARY_REDIRECT;
    }
    Ok(onward)
}
