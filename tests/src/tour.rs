//! Finds an address for each page in the dashboard's table of routes, by following links as a person would.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};

use reqwest::Method;

use crate::Api;

/// Objects in different states link to different pages, so several of each kind are opened.
const MOST_ALIKE: usize = 8;

pub struct Tour {
    /// The address of each page, with its route. A route has one for each kind of query that is linked.
    pub stops: BTreeMap<String, String>,
    /// The routes that nothing links to.
    pub unreached: Vec<String>,
    /// What is wrong with each link that leads nowhere.
    pub broken: BTreeSet<String>,
}

impl Tour {
    /// `visitor` carries a session's cookie, and `base` is `/o/{org}/{mode}`.
    pub async fn take(visitor: &Api, base: &str) -> Self {
        let gets = crier_dashboard::routes().into_iter().filter(|route| route.method == Method::GET);
        let routes: Vec<String> = gets.map(|route| route.path).collect();
        let direct = routes.iter().map(|route| route.replace("/o/{org}/{mode}", base));
        let mut ahead: VecDeque<_> =
            direct.filter(|path| !path.contains('{')).map(|path| (path, None)).collect();

        let (mut stops, mut seen) = (BTreeMap::new(), HashMap::<_, HashSet<String>>::new());
        let mut broken = BTreeSet::new();
        while let Some((address, from)) = ahead.pop_front() {
            let (path, query) = address.split_once('?').unwrap_or((&address, ""));
            let matching = routes.iter().filter(|route| matches(route, path));
            let Some(route) = matching.min_by_key(|route| route.matches('{').count()) else {
                broken.extend(path.starts_with("/o/").then(|| format!("{path} has no route")));
                continue;
            };
            let names: Vec<_> =
                query.split('&').filter_map(|pair| pair.split('=').next()).map(String::from).collect();
            let alike = seen.entry((route, names)).or_default();
            if alike.len() == MOST_ALIKE || !alike.insert(address.clone()) {
                continue;
            }
            // Only pages are read to their end, since an export can be long.
            let reply = visitor.request(Method::GET, &address).send().await.expect("a reply");
            let status = reply.status().as_u16();
            // A route that nothing links to bare may need a query, or another role.
            if status >= from.as_ref().map_or(500, |_| 400) {
                broken.insert(format!("{address}, linked from {from:?}, answers {status}"));
            }
            if status == 200
                && reply
                    .headers()
                    .get("content-type")
                    .is_some_and(|kind| kind.as_bytes().starts_with(b"text/html"))
            {
                let page = reply.text().await.expect("a page");
                ahead.extend(links(&page).map(|link| (link, Some(address.clone()))));
                if alike.len() == 1 {
                    stops.insert(address, route.clone());
                }
            }
        }
        let unreached = routes.iter().filter(|route| seen.keys().all(|(reached, _)| reached != route));
        Self { stops, unreached: unreached.cloned().collect(), broken }
    }
}

fn matches(route: &str, path: &str) -> bool {
    let (wanted, given) = (route.split('/'), path.split('/'));
    wanted.clone().count() == given.clone().count()
        && wanted.zip(given).all(|(wanted, given)| wanted == given || wanted.starts_with('{'))
}

fn links(page: &str) -> impl Iterator<Item = String> {
    let targets = page.split("href=\"").skip(1).filter_map(|rest| rest.split('"').next());
    let local = targets.filter(|target| target.starts_with('/'));
    local.filter_map(|target| {
        target.replace("&#38;", "&").replace("&amp;", "&").split('#').next().map(String::from)
    })
}
