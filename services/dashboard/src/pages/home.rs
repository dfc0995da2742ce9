//! Where a visit starts.

use crier_domain::Mode;

use super::prelude::*;
use crate::visit::base;

pub fn add(routes: &mut Routes) {
    routes.personal().get("/", enter);
    routes.org().get("", home);
}

#[derive(Template)]
#[template(path = "no_org.html")]
struct NoOrg<'a> {
    v: &'a Personal,
}

async fn enter(v: Personal) -> Result {
    match (&v.place, v.person.orgs.first()) {
        (Some(place), _) => Ok(redirect(&place.base, "")),
        (None, Some((org, _))) => Ok(redirect(&base(*org, Mode::Test), "")),
        (None, None) => show(NoOrg { v: &v }),
    }
}

#[derive(Template)]
#[template(path = "home.html")]
struct Home<'a> {
    v: &'a Visit,
}

async fn home(v: Visit) -> Result {
    show(Home { v: &v })
}
