//! The list of posts.

use crier_app::posts::{PostFilter, PostView};

use super::Shown;
use crate::pages::prelude::*;

const TABS: [(&str, &str); 7] = [
    ("", "All"),
    ("scheduled", "Scheduled"),
    ("pending_approval", "Pending approval"),
    ("draft", "Drafts"),
    ("publishing", "Publishing"),
    ("published", "Published"),
    ("failed", "Failed"),
];

const OTHER_STATUSES: [&str; 6] =
    ["partially_published", "rejected", "canceled", "deleting", "deleted", "partially_deleted"];

pub fn add(routes: &mut Routes) {
    routes.org().get("/posts", list).get("/posts.csv", csv);
}

#[derive(Template)]
#[template(path = "posts/list.html")]
struct List<'a> {
    v: &'a Visit,
    posts: Vec<PostView>,
    pager: Pager,
}

impl List<'_> {
    fn statuses(&self) -> Vec<(&'static str, String)> {
        let all = TABS[1..].iter().map(|(status, _)| *status).chain(OTHER_STATUSES);
        all.map(|status| (status, crate::words::label(status))).collect()
    }
}

async fn find(v: Visit, paging: Paging) -> crier_app::Result<Page<PostView>> {
    let query = &v.query;
    let filter = PostFilter {
        brand: query.filled("brand"),
        status: query.parse("status")?,
        q: query.filled("q"),
        ..PostFilter::default()
    };
    v.app.posts(&v.caller, filter, paging).await
}

async fn list(v: Visit) -> Result {
    let page = find(v.clone(), v.paging()).await?;
    show(List { v: &v, pager: Pager::new(&v, &page, |post| post.id), posts: page.items })
}

async fn csv(v: Visit) -> Result {
    let columns = ["id", "brand", "status", "publish_at", "created_at", "channels", "text", "links"];
    let row = |post: PostView| {
        let targets = || post.targets.iter();
        let cells = [
            post.id.to_string(),
            post.brand.to_string(),
            post.status.to_string(),
            post.publish_at.map(|at| at.to_string()).unwrap_or_default(),
            post.created_at.to_string(),
            targets().map(|target| target.channel_name.as_str()).collect::<Vec<_>>().join(", "),
            targets().next().map(|target| target.parts.join("\n\n")).unwrap_or_default(),
            targets().filter_map(|target| target.permalink.as_deref()).collect::<Vec<_>>().join(" "),
        ];
        (post.id, cells)
    };
    export::csv("posts", columns, move |paging| find(v.clone(), paging), row).await
}
