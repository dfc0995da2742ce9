use crier_domain::attempt::Class;
use crier_domain::ids::{BrandId, OrgId, PostId, Uuid};
use crier_domain::paging::{Cursor, Paging};
use crier_domain::posts::{Post, PostEvent, PostStatus};
use crier_domain::webhooks::DeliveryStatus;
use crier_domain::{Actor, Mode, TypedId};
use crier_engines::Postgres;
use crier_projections::{Changes, PostFilter, Projections, Scratch, Search, Tenant};
use sqlx::{Connection, PgConnection};

use crate::story::{HOSTILE, Story};
use crate::until;

/// Makes the tables afresh, in commits of `batch` records.
async fn project(db: &Projections, story: &Story, batch: usize) {
    let mut writer = db.writer(Uuid::nil()).await.unwrap();
    assert!(writer.try_open(Scratch::Next, 0).await.unwrap());
    writer.complete(drop).await.unwrap();
    let fence = writer.fence().await.unwrap();
    writer.install(fence).await.unwrap();
    for records in story.records.chunks(batch) {
        let mut changes = Changes::default();
        records.iter().for_each(|record| changes.add(Ok(record.clone())).unwrap());
        writer.commit(changes, records.last().unwrap().position).await.unwrap();
    }
}

pub async fn projected(story: &Story) -> (Projections, Postgres) {
    let postgres = Postgres::throwaway().await.unwrap();
    let db = Projections::new(&postgres.url()).unwrap();
    project(&db, story, 500).await;
    (db, postgres)
}

async fn found(db: &Projections, tenant: Tenant, filter: PostFilter) -> Vec<PostId> {
    db.posts(tenant, &filter, Paging::default()).await.unwrap().map(|row| row.id).items
}

fn sought(text: impl ToString) -> Search {
    Search::new(Some(&text.to_string())).unwrap()
}

fn search(text: &str) -> PostFilter {
    PostFilter { search: sought(text), ..Default::default() }
}

fn labelled(pairs: &[(&str, &str)]) -> PostFilter {
    let metadata = pairs.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect();
    PostFilter { metadata, ..Default::default() }
}

#[tokio::test]
async fn the_answers_are_the_same_wherever_batches_are_cut() {
    let story = Story::varied();
    let (db, _postgres) = projected(&story).await;
    let whole = story.answers(&db).await;

    for batch in 1..=5 {
        project(&db, &story, batch).await;
        assert_eq!(story.answers(&db).await, whole, "in batches of {batch}");
    }
}

#[tokio::test]
async fn posts_are_found_by_their_latest_text_labels_brand_and_status() {
    let mut story = Story::varied();
    let (edited, hostile) = (story.posts[0], story.posts[1]);
    story.brand = BrandId::generate();
    let other = story.post("1000 axb", &[("stage", "final"), ("team", "red")]);
    let (db, _postgres) = projected(&story).await;

    for (filter, expected) in [
        (PostFilter::default(), vec![other, hostile, edited]),
        (search("COND DRA"), vec![edited]),
        (search("first"), vec![]),
        (search("100%"), vec![hostile]),
        (search("a_b"), vec![hostile]),
        (search("k\\s"), vec![hostile]),
        (search("l\0"), vec![hostile]),
        (search("οδος"), vec![hostile]),
        (labelled(&[("stage", "draft")]), vec![]),
        (labelled(&[("stage", "final")]), vec![other, edited]),
        (labelled(&[("stage", "final"), ("team", "red")]), vec![other]),
        (labelled(&[(HOSTILE, HOSTILE)]), vec![hostile]),
        (PostFilter { brand: Some(story.brand), ..Default::default() }, vec![other]),
        (PostFilter { status: Some(PostStatus::Published), ..Default::default() }, vec![hostile]),
    ] {
        assert_eq!(found(&db, story.tenant, filter.clone()).await, expected, "{filter:?}");
    }
    let page = db.posts(story.tenant, &search("nul"), Paging::default()).await.unwrap();
    assert_eq!(page.items[0].text.parts(0), [HOSTILE]);
}

#[tokio::test]
async fn a_short_search_finds_latin_letters_as_a_word_and_anything_else_anywhere() {
    let mut story = Story::new();
    let said = story.post("She said: 100% C++", &[]);
    let tokyo = story.post("東京都で使うAI🎉 (v2.4)", &[]);
    let edited = story.post("AI, в Москве", &[]);
    story.edit(edited, "Go, в Москве", &[]);
    let (db, _postgres) = projected(&story).await;

    for (text, expected) in [
        ("ai", vec![tokyo]),
        ("V2", vec![tokyo]),
        ("go", vec![edited]),
        ("京", vec![tokyo]),
        ("京都", vec![tokyo]),
        ("都京", vec![]),
        ("🎉", vec![tokyo]),
        ("СК", vec![edited]),
        ("0%", vec![said]),
        ("c++", vec![said]),
        ("e s", vec![said]),
    ] {
        for brand in [None, Some(story.brand)] {
            assert_eq!(
                found(&db, story.tenant, PostFilter { brand, ..search(text) }).await,
                expected,
                "{text}"
            );
        }
    }
}

#[tokio::test]
async fn a_search_within_a_brand_reaches_past_the_posts_that_it_tries_first() {
    let mut story = Story::new();
    let oldest = story.post("needle", &[]);
    let straw = Vec::from_iter((0..1000).map(|_| story.post("straw", &[])));
    let newest = story.post("needle", &[]);
    story.start(straw[998], 1);
    let brand = Some(std::mem::replace(&mut story.brand, BrandId::generate()));
    story.post("needle and straw", &[]);
    let (db, _postgres) = projected(&story).await;

    assert_eq!(found(&db, story.tenant, PostFilter { brand, ..search("needle") }).await, [newest, oldest]);
    let latest = found(&db, story.tenant, PostFilter { brand, ..search("straw") }).await;
    assert_eq!(latest, Vec::from_iter(straw.into_iter().rev().take(Paging::default().limit)));
}

#[tokio::test]
async fn lists_page_in_both_directions() {
    let mut story = Story::new();
    let posts = Vec::from_iter((0..5).map(|_| story.post("text", &[])));
    let (db, _postgres) = projected(&story).await;
    let paging = |cursor| Paging { limit: 2, cursor: Some(cursor) };

    for (cursor, from, expected, has_more) in [
        (Cursor::After as fn(Uuid) -> Cursor, 4, vec![3, 2], true),
        (Cursor::After, 2, vec![1, 0], false),
        (Cursor::Before, 0, vec![2, 1], true),
        (Cursor::Before, 3, vec![4], false),
    ] {
        let page =
            db.posts(story.tenant, &PostFilter::default(), paging(cursor(posts[from].uuid()))).await.unwrap();
        assert_eq!(page.has_more, has_more);
        assert_eq!(page.map(|row| row.id).items, Vec::from_iter(expected.iter().map(|n| posts[*n])));

        let by_event = paging(cursor(story.event(from).1.uuid()));
        let events = db.events(story.tenant, &["post.*"], &Search::default(), by_event).await.unwrap();
        assert_eq!(events.items, Vec::from_iter(expected.iter().map(|n| story.event(*n).0)));
        let audit =
            db.audit(story.tenant, &Search::default(), by_event).await.unwrap().map(|row| row.entry.target);
        assert_eq!(audit.items, Vec::from_iter(expected.iter().map(|n| posts[*n].to_string())));
    }
}

#[tokio::test]
async fn nothing_crosses_orgs_or_modes() {
    let story = Story::varied();
    let (db, _postgres) = projected(&story).await;
    let stranger = Tenant { org: OrgId::generate(), ..story.tenant };
    let after = |id: Uuid| Paging { cursor: Some(Cursor::After(id)), ..Paging::default() };
    let (post, (_, event)) = (story.posts[1], story.event(0));

    for tenant in [stranger, Tenant { mode: Mode::Test, ..story.tenant }] {
        assert_eq!(found(&db, tenant, PostFilter::default()).await, []);
        assert_eq!(db.attempts(tenant, post.target(1)).await.unwrap(), []);
        assert_eq!(
            db.events(tenant, &["post.*"], &Search::default(), Paging::default()).await.unwrap().items,
            []
        );
        assert_eq!(db.event(tenant, event).await.unwrap(), None);
        let refusal = db.posts(tenant, &PostFilter::default(), after(post.uuid())).await.unwrap_err();
        assert_eq!(refusal.code(), "invalid_cursor");
        assert_eq!(
            db.audit(tenant, &Search::default(), after(event.uuid())).await.unwrap_err().code(),
            "invalid_cursor"
        );
    }
    assert_eq!(db.audit(stranger, &Search::default(), Paging::default()).await.unwrap().items, []);
    assert_eq!(
        db.deliveries(stranger, story.endpoint, None, &Search::default(), Paging::default())
            .await
            .unwrap()
            .items,
        []
    );
}

#[tokio::test]
async fn an_attempt_ends_as_the_platform_answered_and_not_as_a_person_said() {
    let mut story = Story::varied();
    let (retried, marked, running) = (story.posts[1], story.post("text", &[]), story.post("text", &[]));
    story.start(marked, 1);
    story.fail(marked, 1, Class::Uncertain);
    let target = marked.target(1);
    let events =
        vec![PostEvent::MarkedPublished { target, permalink: None }, PostEvent::TargetPublished { target }];
    story.append::<Post>(Actor::Operator, marked, events);
    story.start(running, 1);
    let (db, _postgres) = projected(&story).await;

    for (post, outcomes) in
        [(retried, vec!["published", "transient"]), (marked, vec!["uncertain"]), (running, vec!["running"])]
    {
        let attempts = db.attempts(story.tenant, post.target(1)).await.unwrap();
        assert_eq!(Vec::from_iter(attempts.iter().map(|attempt| attempt.outcome.as_str())), outcomes);
        assert!(
            attempts.iter().all(|attempt| attempt.finished_at.is_none_or(|end| end > attempt.started_at))
        );
    }
}

#[tokio::test]
async fn a_delivery_follows_its_calls_and_its_endpoint() {
    use DeliveryStatus::{Failed, Pending};
    let story = Story::varied();
    let (db, _postgres) = projected(&story).await;
    let list = async |status| {
        db.deliveries(story.tenant, story.endpoint, status, &Search::default(), Paging::default())
            .await
            .unwrap()
    };

    let all = list(None).await.map(|row| (row.status, row.attempts, row.next_attempt_at.is_some()));

    // One ended after its endpoint was disabled, one was waiting then, and one was asked for again.
    assert_eq!(all.items, [(Failed, 1, false), (Failed, 1, false), (Pending, 2, true)]);
    let resent = list(Some(Pending)).await.items.remove(0);
    let attempts = db.delivery_attempts(story.tenant.org, resent.id).await.unwrap();
    assert_eq!(
        Vec::from_iter(attempts.iter().map(|attempt| attempt.error.as_deref())),
        [None, Some(HOSTILE)]
    );
    assert_eq!(db.delivery(story.tenant.org, resent.id).await.unwrap(), Some(resent));
}

/// Index entries and table rows read so far, once every connection of Crier's has reported its share.
async fn rows_read(db: Projections, postgres: &Postgres) -> i64 {
    drop(db);
    let mut admin = PgConnection::connect(&postgres.url()).await.unwrap();
    let mut number = async |sql| sqlx::query_scalar::<_, i64>(sql).fetch_one(&mut admin).await.unwrap();
    let leaving =
        "SELECT count(pg_terminate_backend(pid)) FROM pg_stat_activity WHERE application_name = 'crier'";
    until("they have left", async || number(leaving).await == 0).await;
    number("SELECT sum(idx_tup_read)::int8 FROM pg_stat_user_indexes").await
        + number("SELECT sum(seq_tup_read)::int8 FROM pg_stat_user_tables").await
}

#[tokio::test]
async fn neither_writing_nor_listing_reads_a_whole_table() {
    const POSTS: usize = 3000;
    let mut story = Story::varied();
    let (first_brand, first_event) = (story.brand, story.event(0).1);
    story.brand = BrandId::generate();
    for number in 0..POSTS {
        let id = story
            .post(&format!("Release {number} is out"), &[("number", &number.to_string()), ("all", "yes")]);
        story.start(id, 1);
        story.publish(id);
        story.log_calls(vec![story.call(story.event(story.records.len() - 3), None, false)]);
    }
    let (db, postgres) = projected(&story).await;
    let by_writing = rows_read(db, &postgres).await;
    assert!(by_writing < 10 * POSTS as i64, "writing read {by_writing} rows");
    let mut admin = PgConnection::connect(&postgres.url()).await.unwrap();
    sqlx::raw_sql("VACUUM ANALYZE").execute(&mut admin).await.unwrap();
    admin.close().await.unwrap();

    let (db, tenant, paging) = (Projections::new(&postgres.url()).unwrap(), story.tenant, Paging::default());
    for filter in [
        PostFilter::default(),
        search("second draft"),
        search("release"),
        labelled(&[("number", "7")]),
        labelled(&[("all", "yes")]),
        PostFilter { brand: Some(first_brand), ..Default::default() },
        PostFilter { status: Some(PostStatus::Scheduled), ..Default::default() },
        PostFilter { status: Some(PostStatus::Scheduled), ..search("sec") },
        PostFilter { status: Some(PostStatus::Published), brand: Some(first_brand), ..Default::default() },
    ] {
        assert!(!found(&db, tenant, filter).await.is_empty());
    }
    for absent in ["qz", "e", "東京", "🎉", "!!!"] {
        assert_eq!(found(&db, tenant, search(absent)).await, []);
    }
    db.events(tenant, &[], &Search::default(), paging).await.unwrap();
    db.events(tenant, &["post.updated"], &Search::default(), paging).await.unwrap();
    db.audit(
        tenant,
        &Search::default(),
        Paging { cursor: Some(Cursor::Before(first_event.uuid())), ..paging },
    )
    .await
    .unwrap();
    db.deliveries(tenant, story.endpoint, None, &Search::default(), paging).await.unwrap();
    db.deliveries(tenant, story.endpoint, Some(DeliveryStatus::Failed), &Search::default(), paging)
        .await
        .unwrap();

    let (post, paging) = (story.posts[story.posts.len() / 2], Paging { limit: 5, ..paging });
    for search in [sought(post), sought(first_event), sought("edited"), sought("nothing")] {
        db.events(tenant, &[], &search, paging).await.unwrap();
        db.audit(tenant, &search, paging).await.unwrap();
        db.deliveries(tenant, story.endpoint, None, &search, paging).await.unwrap();
    }
    db.failing_endpoints(&[story.endpoint]).await.unwrap();

    let by_listing = rows_read(db, &postgres).await - by_writing;
    assert!((1..POSTS as i64 / 2).contains(&by_listing), "listing read {by_listing} rows");
}

#[tokio::test]
async fn a_rebuild_keeps_its_connection_through_many_short_steps() {
    let postgres = Postgres::throwaway().await.unwrap();
    let mut writer = Projections::new(&postgres.url()).unwrap().writer(Uuid::nil()).await.unwrap();
    assert!(writer.try_open(Scratch::Next, 0).await.unwrap());
    let (past_idle_limit, steps) = (std::time::Duration::from_secs(22), std::cell::OnceCell::new());

    let dawdle = |left: usize| std::thread::sleep(past_idle_limit / *steps.get_or_init(|| left as u32));
    writer.complete(dawdle).await.unwrap();

    writer.check().await.unwrap();
}
