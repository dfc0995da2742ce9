//! Templates, and the tagging of links.

use crier_tests::fakes::{Fake, Mastodon};
use crier_tests::{Api, Fields, Receiver, Reply, World};
use futures::future::join_all;
use serde_json::{Value, json};

fn with(mut request: Value, more: Value) -> Value {
    request.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    request
}

async fn save(api: &Api, brand: &str, key: &str, fields: Value) -> Reply {
    api.post("/v1/templates", with(json!({"brand": brand, "key": key}), fields)).await
}

async fn post(api: &Api, brand: &str, fields: Value) -> Reply {
    api.post("/v1/posts", with(json!({"brand": brand, "publish_at": "next_slot"}), fields)).await
}

fn problems(refusal: &Value) -> Vec<(&str, &str)> {
    refusal.list("errors").iter().map(|problem| (problem.text("code"), problem.text("param"))).collect()
}

#[tokio::test]
async fn a_templated_post_is_rendered_tagged_and_fitted_for_each_platform() {
    let (world, mastodon) = tokio::join!(World::start(), Fake::<Mastodon>::start());
    let (api, brand) = (&world.test, &*world.brand);
    api.post(
        format!("/v1/brands/{brand}"),
        json!({"utm_domains": ["example.com"], "timezone": "Asia/Tokyo"}),
    )
    .await
    .ok();
    for platform in ["bluesky", "x", "linkedin"] {
        api.sandbox(brand, platform).await;
    }
    let template = json!({
        "body": "{{ title }}, {{ at | date('%-d %B') }}: {{ url }}{{ thread() }}{{ notes }}",
        "overrides": {"x": "{{ title | upper }} {{ notes }}", "linkedin": "{{ url }} https://other.example/a"},
        "fit": {"bluesky": "thread", "x": "truncate"},
        "variables": {"required": ["title", "url"]},
    });
    let template = save(api, brand, " Release", template).await.ok();
    let data = json!({"title": "v2 <b> & {{ x }}", "url": "https://example.com/v2#top", "at": "2027-03-14T20:00:00Z", "notes": "word ".repeat(70)});
    let request = json!({"brand": brand, "template": "release", "data": data});

    let preview = api.post("/v1/posts/preview", request.clone()).await.ok();
    let made = api.post("/v1/posts", request.clone()).await.ok();

    assert_eq!(
        (&made["template"], &made["template_version"], &made["data"]),
        (&template["id"], &json!(1), &data)
    );
    let tags = |source: &str, post: &str| {
        format!("?utm_source={source}&utm_medium=social&utm_campaign=release&utm_content={post}#top")
    };
    let parts = |target: usize| made["targets"][target].list("parts");
    assert_eq!(parts(0)[0], "v2 <b> & {{ x }}, 15 March: example.com/v2?utm_source=blue…");
    assert_eq!(parts(0).len(), 3);
    assert!(parts(1)[0].as_str().is_some_and(|text| text.starts_with("V2 <B>") && text.ends_with("word…")));
    assert_eq!(
        parts(2)[0],
        format!("https://example.com/v2{} https://other.example/a", tags("linkedin", made.id()))
    );
    assert_eq!(preview["renditions"][0]["parts"], made["targets"][0]["parts"]);
    assert_eq!(preview.text("/renditions/2/parts/0").len(), made.text("/targets/2/parts/0").len());

    // Both modes share the template.
    world.live.connect(brand, mastodon.provider(), mastodon.settings()).await;
    let live = world.live.post("/v1/posts", request).await.ok();
    let sent = mastodon.wait_for_posts(2).await;
    assert!(sent[0].text.ends_with(&tags("mastodon", live.id())), "{}", sent[0].text);

    let plain = post(
        api,
        brand,
        json!({"content": {"body": "https://www.example.com/a https://example.com/?utm_id=1"}}),
    )
    .await
    .ok();
    let tagged = format!(
        "https://www.example.com/a?utm_source=x&utm_medium=social&utm_content={} https://example.com/?utm_id=1",
        plain.id()
    );
    assert_eq!(plain["targets"][1]["parts"], json!([tagged]));
}

#[tokio::test]
async fn versions_never_change_and_neither_does_a_post_made_from_one() {
    let (mut world, receiver) = tokio::join!(World::start(), Receiver::start());
    let (api, brand) = (&world.test.clone(), &world.brand.clone());
    api.sandbox(brand, "mastodon").await;
    api.subscribe(&receiver.url, &["template.version_created"]).await;
    let first = save(api, brand, "note", json!({"body": "One {{ n }}", "examples": [{"n": 0}]})).await.ok();
    let path = format!("/v1/templates/{}", first.id());
    let early = post(api, brand, json!({"template": "note", "data": {"n": 1}})).await.ok();

    let renamed = api.post(&path, json!({"name": "A note", "body": "One {{ n }}"})).await.ok();
    let second = api.post(&path, json!({"body": "Two {{ n }}"})).await.ok();
    let once = api.with_header("idempotency-key", "third");
    let third = once.post(format!("{path}/versions"), json!({"body": "Three"})).await.ok();

    assert_eq!([&renamed["version"], &second["version"], &third["version"]], [1, 2, 3]);
    assert_eq!((&second["examples"], &third["examples"]), (&json!([{"n": 0}]), &json!([])));
    assert_eq!(once.post(format!("{path}/versions"), json!({"body": "Three"})).await.ok(), third);
    let bodies = |versions: &[Value]| {
        versions.iter().map(|version| version.text("body").to_owned()).collect::<Vec<_>>()
    };
    let newest = api.list(format!("{path}/versions?limit=2")).await;
    assert_eq!(bodies(&newest), ["Three", "Two {{ n }}"]);
    assert_eq!(
        bodies(&api.list(format!("{path}/versions?starting_after={}", newest[1].id())).await),
        ["One {{ n }}"]
    );
    let mut announced: Vec<_> =
        receiver.wait_for_count(3).await.iter().map(|hook| hook.object().clone()).collect();
    announced.sort_by_key(|template| template["version"].as_u64());
    assert_eq!(announced, [first.clone(), second, third]);

    world.postgres.stop().await.unwrap();
    world.crier.restart().await;
    assert_eq!(api.get(format!("{path}?version=1")).await.ok()["body"], "One {{ n }}");
    api.get(format!("{path}?version=4")).await.refused(404, "not_found");
    for (named, text) in [("note", "Three"), ("NOTE@2", "Two 5"), (&format!("{}@1", first.id()), "One 5")] {
        assert_eq!(
            post(api, brand, json!({"template": named, "data": {"n": 5}})).await.ok()["targets"][0]["parts"]
                [0],
            text
        );
    }

    api.delete(&path).await.ok();
    api.get(&path).await.refused(404, "not_found");
    post(api, brand, json!({"template": "note"})).await.refused(404, "not_found");
    assert_ne!(save(api, brand, "note", json!({"body": "New {{ n }}"})).await.ok()["id"], first["id"]);
    let early = format!("/v1/posts/{}", early.id());
    assert_eq!(api.get(&early).await.ok()["targets"][0]["parts"][0], "One 1");
    for (edit, text) in [
        (json!({"metadata": {"a": "b"}}), "One 1"),
        (json!({"data": {"n": 2}}), "One 2"),
        (json!({"template": "note"}), "New 2"),
        (json!({"content": {"body": "By hand"}}), "By hand"),
        (json!({"template": "note", "data": {"n": 3}}), "New 3"),
    ] {
        let edited = api.post(&early, edit).await.ok();
        assert_eq!(edited["targets"][0]["parts"][0], text);
        assert_ne!(edited["template"].is_null(), edited["content"].is_null());
    }
}

#[tokio::test]
async fn racing_saves_get_one_key_and_a_version_each() {
    let world = World::start().await;
    let second = world.serve("api").await;
    let apis = [world.test.clone(), world.test.at(&second.url)];

    let saves =
        join_all((0..6).map(|n| save(&apis[n % 2], &world.brand, "race", json!({"body": "a"})))).await;
    let (mut won, lost): (Vec<_>, Vec<_>) = saves.into_iter().partition(Reply::is_ok);
    assert_eq!(won.len(), 1);
    lost.into_iter().for_each(|reply| _ = reply.refused(409, "template_key_taken"));

    let path = format!("/v1/templates/{}", won.remove(0).ok().id());
    let versions = join_all(
        (0..6).map(|n| apis[n % 2].post(format!("{path}/versions"), json!({"body": format!("body {n}")}))),
    )
    .await;
    for (n, version) in versions.into_iter().map(Reply::ok).enumerate() {
        let stored = world.test.get(format!("{path}?version={}", version["version"])).await.ok();
        assert_eq!((&stored["body"], &stored["latest_version"]), (&json!(format!("body {n}")), &json!(7)));
    }
}

#[tokio::test]
async fn bad_templates_and_data_are_refused_by_name_and_leave_nothing_behind() {
    let world = World::start().await;
    let (api, brand) = (&world.test, &*world.brand);
    for platform in ["bluesky", "x"] {
        api.sandbox(brand, platform).await;
    }
    let variables =
        json!({"required": ["text"], "properties": {"text": {"type": "string"}, "url": {}, "n": {}}});
    let body =
        "{% for a in range(n or 0) %}{% for b in range(n) %}{% endfor %}{% endfor %}{{ text }}\n{{ url }}";
    save(api, brand, "good", json!({"body": body, "variables": variables})).await.ok();
    let schemas = Receiver::start().await;
    let log_end = world.log_end().await;

    for (fields, code) in [
        (
            json!({"body": "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}"}),
            "template_too_complex",
        ),
        (json!({"body": "{{ 'x' * 10 ** 9 }}"}), "template_too_complex"),
        (json!({"body": "{{ 'x' * 70000 }}"}), "template_output_too_large"),
        (json!({"body": "x".repeat(16_385)}), "too_long"),
        (json!({"body": "a", "variables": {"$ref": schemas.url}}), "schema_outside_reference"),
        (json!({"body": "{{ a }}", "examples": [{"b": 1}]}), "variable_missing"),
        (json!({}), "empty"),
    ] {
        save(api, brand, "bad", fields).await.refused(422, code);
    }
    let refusal = save(api, brand, "a b", json!({"body": "\n\n{% if %}", "name": ""}))
        .await
        .refused(422, "invalid_key");
    assert_eq!(
        problems(&refusal),
        [("invalid_key", "key"), ("required", "name"), ("template_invalid", "body")]
    );
    assert_eq!(refusal["errors"][2]["detail"]["line"], 3);

    let refusal = post(api, brand, json!({"template": "good", "data": {"text": "a"}}))
        .await
        .refused(422, "variable_unguarded");
    assert_eq!(refusal["errors"][0]["detail"], json!({"field": "body", "line": 2, "variable": "url"}));
    let refusal =
        post(api, brand, json!({"template": "good", "data": {"text": "a".repeat(400), "url": ""}})).await;
    assert_eq!(problems(&refusal.refused(422, "too_long")), [("too_long", "template"); 2]);
    for (fields, code) in [
        (json!({"template": "good", "data": {"text": 1}}), "data_invalid"),
        (json!({"template": "good", "data": {"text": "a", "url": "b", "n": 99_999}}), "template_too_complex"),
        (json!({"template": "good", "data": {"text": "a".repeat(70_000)}}), "data_too_large"),
        (json!({"template": "good@last"}), "invalid_template_version"),
        (json!({"template": "good", "content": {"body": "a"}}), "template_and_content"),
        (json!({"content": {"body": "a"}, "data": {}}), "data_without_template"),
    ] {
        post(api, brand, fields).await.refused(422, code);
    }
    assert_eq!((world.log_end().await, schemas.hooks().len()), (log_end, 0));

    // Too much work to do in passing, and within the limit.
    post(api, brand, json!({"template": "good", "data": {"text": "a", "url": "b", "n": 50}})).await.ok();
}

#[tokio::test]
async fn a_preview_shows_a_saved_or_unsaved_template_and_stores_nothing() {
    let world = World::start().await;
    let (api, brand) = (&world.test, &*world.brand);
    save(api, brand, "hello", json!({"body": "Hi {{ name }}", "examples": [{"name": "Ada"}]})).await.ok();
    let preview =
        async |fields| api.post("/v1/templates/preview", with(json!({"brand": brand}), fields)).await;

    let everywhere = preview(json!({"template": "hello"})).await.ok();
    assert_eq!((&everywhere["valid"], everywhere.list("renditions").len()), (&json!(true), 15));
    let channel = api.sandbox(brand, "x").await;
    let log_end = world.log_end().await;

    let saved = preview(json!({"template": "hello@1", "data": {"name": "日本"}})).await.ok();
    let [rendition] = saved.list("renditions") else { panic!("{saved}") };
    assert_eq!(
        (rendition.text("channel"), &rendition["parts"], &rendition["lengths"]),
        (&*channel, &json!(["Hi 日本"]), &json!([7]))
    );
    let unsaved =
        preview(json!({"body": "{{ 'a' * n }}", "data": {"n": 400}, "platforms": ["Mastodon", "bluesky"]}))
            .await
            .ok();
    assert_eq!(
        (&unsaved["valid"], unsaved.text("/renditions/0/violations/0/code")),
        (&json!(false), "too_long")
    );
    assert_eq!(unsaved["renditions"][1]["violations"], json!([]));
    preview(json!({"body": "{{ a"})).await.refused(422, "template_invalid");
    preview(json!({"body": "a", "template": "hello"})).await.refused(422, "template_and_body");
    assert_eq!(world.log_end().await, log_end);
}

#[tokio::test]
async fn a_template_overrides_the_brands_policy_only_at_an_approvers_word() {
    let world = World::start().await;
    let (approver, brand) = (&world.test, &*world.brand);
    let author = &world.key("test", "templates:write,posts:write").await;
    approver.sandbox(brand, "bluesky").await;
    let status =
        async |key: &str| post(author, brand, json!({"template": key})).await.ok().text("status").to_owned();
    let mut paths = Vec::new();
    for approval in ["required", "not_required"] {
        let fields = json!({"body": "a", "approval": approval});
        save(author, brand, approval, fields.clone()).await.refused(403, "missing_scope");
        paths.push(format!("/v1/templates/{}", save(approver, brand, approval, fields).await.ok().id()));
    }
    let (strict, exempt) = (&paths[0], &paths[1]);
    save(author, brand, "inherit", json!({"body": "a"})).await.ok();

    assert_eq!([status("required").await, status("inherit").await], ["pending_approval", "scheduled"]);
    approver.post(format!("/v1/brands/{brand}"), json!({"approval_policy": "required_for_all"})).await.ok();
    assert_eq!([status("not_required").await, status("inherit").await], ["scheduled", "pending_approval"]);

    author.post(strict, json!({"approval": "inherit"})).await.refused(403, "missing_scope");
    author.delete(strict).await.refused(403, "missing_scope");
    author.post(strict, json!({"body": "b"})).await.ok();
    author.post(exempt, json!({"body": "anything"})).await.refused(403, "missing_scope");
    author
        .post(format!("{exempt}/versions"), json!({"body": "anything"}))
        .await
        .refused(403, "missing_scope");

    let unreviewed = post(author, brand, json!({"template": "not_required"})).await.ok();
    let rewritten = author
        .post(format!("/v1/posts/{}", unreviewed.id()), json!({"content": {"body": "anything"}}))
        .await
        .ok();
    assert_eq!(rewritten["status"], "pending_approval");
    let draft = post(author, brand, json!({"template": "not_required", "draft": true})).await.ok();
    author.post(exempt, json!({"approval": "inherit"})).await.ok();
    assert_eq!(
        author.post(format!("/v1/posts/{}/submit", draft.id()), json!({})).await.ok()["status"],
        "pending_approval"
    );
}

#[tokio::test]
async fn a_template_belongs_to_its_brand_and_org() {
    let world = World::start().await;
    let (api, brand, other) = (&world.test, &*world.brand, world.other_org().await);
    let sister = api.post("/v1/brands", json!({"name": "Sister"})).await.ok();
    api.sandbox(sister.id(), "bluesky").await;
    let ours = save(api, brand, "shared", json!({"body": "a"})).await.ok();
    let theirs = save(api, "sister", "shared", json!({"body": "b"})).await.ok();
    save(api, brand, "other", json!({"body": "c"})).await.ok();
    let key = api.post("/v1/api_keys", json!({"name": "Sister's", "brand": sister.id()})).await.ok();
    let limited = api.with_key(key.text("secret"));

    assert_eq!(api.list("/v1/templates?key=Shared").await, [theirs.clone(), ours.clone()]);
    assert_eq!(api.list("/v1/templates?brand=sister").await, std::slice::from_ref(&theirs));
    assert_eq!(limited.list("/v1/templates").await, [theirs]);
    post(api, "sister", json!({"template": ours.id()})).await.refused(404, "not_found");
    let path = format!("/v1/templates/{}", ours.id());
    for stranger in [&limited, &other.test] {
        stranger.get(&path).await.refused(404, "not_found");
        stranger.get(format!("{path}/versions")).await.refused(404, "not_found");
        stranger.post(&path, json!({"body": "d"})).await.refused(404, "not_found");
        stranger.post(format!("{path}/versions"), json!({"body": "d"})).await.refused(404, "not_found");
        stranger.delete(&path).await.refused(404, "not_found");
    }
}

#[tokio::test]
async fn data_that_could_not_be_read_back_is_not_stored() {
    let world = World::start().await;
    let (api, brand) = (&world.test, &*world.brand);
    api.sandbox(brand, "mastodon").await;
    save(api, brand, "good", json!({"name": "Good", "body": "Hello"})).await.ok();
    // The parser gives this name a meaning when it comes first, as it does once the fields are sorted.
    let data = r#"{"a":1,"$serde_json::private::RawValue":1}"#;
    let log_end = world.log_end().await;

    for (path, fields) in [
        ("/v1/posts", format!(r#""template":"good","data":{data}"#)),
        ("/v1/templates", format!(r#""key":"bad","name":"Bad","body":"Hello","examples":[{data}]"#)),
        ("/v1/templates", format!(r#""key":"bad","name":"Bad","body":"Hello","variables":{data}"#)),
    ] {
        api.post_raw(path, format!(r#"{{"brand":"{brand}",{fields}}}"#)).await.refused(422, "data_invalid");
    }

    assert_eq!(world.log_end().await, log_end);
}
