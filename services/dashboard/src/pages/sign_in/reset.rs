//! A forgotten password.

use crier_domain::users::Email;

use crate::pages::prelude::*;
use crate::session::Door;

pub fn add(routes: &mut Routes) {
    routes
        .public()
        .get("/reset", ask_email)
        .post("/reset", send_link)
        .get("/reset/{token}", ask_password)
        .post("/reset/{token}", reset);
}

#[derive(Template)]
#[template(path = "sign_in/forgot.html")]
struct ForgotPage<'a> {
    v: &'a Guest,
    form: &'a Form,
}

async fn ask_email(v: Guest) -> Result {
    show(ForgotPage { v: &v, form: &Form::default() })
}

async fn send_link(v: Guest, door: Door, form: Form) -> Result {
    match door.sign_in.mail_reset_link(&door.visitor, form.get("email")) {
        Ok(()) => Ok(redirect("/sign-in", "If that address has an account, a link is on its way to it.")),
        Err(refusal) => {
            let form = form.refused(refusal)?;
            show_form(&form, ForgotPage { v: &v, form: &form })
        }
    }
}

#[derive(Template)]
#[template(path = "sign_in/reset.html")]
struct ResetPage<'a> {
    v: &'a Guest,
    form: &'a Form,
    email: Email,
}

async fn reset_page(v: &Guest, door: &Door, form: &Form) -> Result {
    show_form(form, ResetPage { v, form, email: door.sign_in.reset_email(&v.param("token").into()).await? })
}

async fn ask_password(v: Guest, door: Door) -> Result {
    reset_page(&v, &door, &Form::default()).await
}

async fn reset(v: Guest, door: Door, form: Form) -> Result {
    match door.sign_in.reset_password(&v.param("token").into(), form.get("password")).await {
        Ok(()) => Ok(redirect("/sign-in", "Your password is set. Sign in with it.")),
        Err(refusal) => reset_page(&v, &door, &form.refused(refusal)?).await,
    }
}
