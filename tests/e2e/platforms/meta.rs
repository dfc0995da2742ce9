//! What is particular to Threads, Instagram and Facebook: containers, and media that the platform fetches.

use std::time::Duration;

use crier_domain::Time;
use crier_domain::attempt::{Class, Failure, Landed};
use crier_net::Client;
use crier_platforms::oauth::Grant;
use crier_platforms::{Access, CallError, Credentials};
use crier_tests::fakes::{
    Authority, Containers, Facebook, Fake, Instagram, Platform, Posted, Step, Threads, Tiktok, Youtube,
};
use crier_tests::samples::{VIDEO, photo};
use crier_tests::{Fields, PATIENCE, Reply, World, download, http_client};
use serde_json::{Value, json};

use super::QUICK;
use super::long_uploads::{Channel, clip};

async fn picture(world: &World, alt: &str) -> Value {
    world.live.upload(&world.brand, photo(40, 30, 8, 1), &[("alt", alt)]).await.ok()
}

async fn channels(world: &World) -> (Channel<Threads>, Channel<Instagram>, Channel<Facebook>) {
    tokio::join!(Channel::new(world), Channel::new(world), Channel::new(world))
}

#[tokio::test]
async fn a_picture_an_album_and_a_video_arrive_with_their_alt_text() {
    let world = World::with(&QUICK).await;
    let (threads, instagram, facebook) = channels(&world).await;
    let media = [picture(&world, "One").await, picture(&world, "Two").await, clip(&world).await];

    async fn check<P: Platform>(on: &Channel<P>, [one, two, video]: &[Value; 3]) {
        for (text, media) in [("", &[one][..]), ("Album", &[two, one]), ("Film", &[video])] {
            let target = on.target(&on.post(text, media).await, "published").await;
            let post = on.fake.posts().pop().unwrap();
            assert!(target.text("permalink").contains(&post.id), "{target}");
            assert_eq!((&*post.text, post.media.len()), (text, media.len()));
            for (file, media) in post.media.iter().zip(media) {
                assert_eq!((&*file.alt, &file.bytes), (media.text("alt"), &download(media).await.bytes));
            }
        }
    }
    tokio::join!(check(&threads, &media), check(&instagram, &media), check(&facebook, &media));
}

#[tokio::test]
async fn instagram_fetches_the_jpeg_that_was_made_of_a_png_by_a_link_that_leads_to_nothing_else() {
    let world = World::with(&QUICK).await;
    let on = Channel::<Instagram>::new(&world).await;
    let mut png = std::io::Cursor::new(Vec::new());
    image::RgbImage::new(40, 30).write_to(&mut png, image::ImageFormat::Png).unwrap();
    let png = world.live.upload(&world.brand, png.into_inner(), &[]).await.ok();

    on.target(&on.post_with(&["Look"], &[&png], json!({"collaborators": "@ann, bob"})).await, "published")
        .await;

    let post = &on.fake.posts()[0];
    assert_eq!(
        (&*post.media[0].content_type, post.sent.text("collaborators")),
        ("image/jpeg", r#"["ann","bob"]"#)
    );
    let elsewhere = post.sent.text("image_url").replace("copy=jpeg", "copy=../jpeg");
    Reply::to(http_client().get(elsewhere)).await.refused(403, "invalid_signature");
}

#[tokio::test]
async fn a_container_is_waited_for_made_again_only_if_it_is_dead_and_published_once() {
    let world = World::with(&QUICK).await;
    let (threads, instagram) =
        tokio::join!(Channel::<Threads>::new(&world), Channel::<Instagram>::new(&world));
    let video = clip(&world).await;

    async fn check<P: Platform>(
        on: &Channel<P>,
        video: &Value,
        containers: fn(&mut P) -> &mut Containers,
        errors: [&'static str; 2],
    ) {
        let made = || containers(&mut on.fake.platform()).made();
        containers(&mut on.fake.platform()).processing_polls = 6;
        let target = on.target(&on.post("Slow", &[video]).await, "published").await;
        assert_eq!((on.outcomes(&target).await, made()), (vec!["processing".into(), "published".into()], 1));
        containers(&mut on.fake.platform()).processing_polls = 0;

        // One call never arrives, and the next is not answered.
        on.fake.script([Step::Reset, Step::StoreThenFail]);
        on.target(&on.post("@ann, #twice?", &[video]).await, "published").await;
        assert_eq!((made(), on.fake.publishes()), (2, 3));

        on.fake.script([Step::Hold]);
        let post = on.post("Expired", &[video]).await;
        on.fake.wait_for_publishes(4).await;
        containers(&mut on.fake.platform()).expire();
        containers(&mut on.fake.platform()).next_error = Some(errors[0]);
        on.fake.release();
        on.target(&post, "published").await;
        assert_eq!(made(), 5);

        containers(&mut on.fake.platform()).next_error = Some(errors[1]);
        let target = on.target(&on.post("Broken", &[video]).await, "failed").await;
        assert!(target.text("/error/message").contains(errors[1]), "{target}");
        assert_eq!(on.fake.texts(), ["Slow", "@ann, #twice?", "Expired"]);
    }
    tokio::join!(
        check(
            &threads,
            &video,
            |threads| &mut threads.containers,
            ["FAILED_DOWNLOADING_VIDEO", "INVALID_BIT_RATE"]
        ),
        check(
            &instagram,
            &video,
            |instagram| &mut instagram.containers,
            ["Error: 2207053", "Error: 2207026"]
        ),
    );

    instagram.fake.platform().denies_next_post = true;
    instagram.target(&instagram.post("Denied", &[&video]).await, "published").await;
    assert_eq!(instagram.fake.posts().len(), 4);
}

#[tokio::test]
async fn a_post_whose_reply_was_lost_is_found_behind_a_page_of_later_ones() {
    let world = World::with(&QUICK).await;
    let on = Channel::<Threads>::new(&world).await;
    on.target(&on.post("Another", &[]).await, "published").await;
    on.fake.script([Step::StoreThenFail]);
    on.fake.script_path("/threads", [Step::Pass, Step::Hold]);

    let post = on.post("Buried", &[]).await;
    on.fake.wait_until("a search", || on.fake.calls("/threads") == 3).await;
    on.fake.change_posts(|posts| {
        // A copy keeps the time of its original, and the search stops at a post from before the attempt.
        let mut later = posts[1].clone();
        later.text = "Later".into();
        posts.extend(vec![later; 150]);
    });
    on.fake.release();

    on.target(&post, "published").await;
    assert_eq!(on.fake.publishes(), 2);
}

#[tokio::test]
async fn a_permalink_that_is_refused_is_filled_in_later_and_a_thread_has_its_options_on_its_first_part() {
    let world = World::with(&QUICK).await;
    let on = Channel::<Threads>::new(&world).await;
    // The first part's container has the id before this one.
    on.fake.script_path("/17900000000000002", [Step::RateLimit(Duration::ZERO), Step::Status(500)]);
    let options = json!({"topic": "Rust", "reply_control": "mentioned_only", "link": "https://example.com/"});

    let post = on.post_with(&["One", "Two"], &[], options).await;

    let target = on.target_where(&post, |target| target["permalink"].is_string()).await;
    assert_eq!(target["permalink"], "https://www.threads.com/@acme/post/17900000000000002");
    on.target(&post, "published").await;
    on.api
        .post(format!("/v1/post_targets/{}/retry", target.id()), json!({}))
        .await
        .refused(409, "target_not_retryable");
    let sent: Vec<_> = on.fake.posts().into_iter().map(|post| post.sent).collect();
    let first = json!({"media_type": "TEXT", "text": "One", "topic_tag": "Rust", "reply_control": "mentioned_only", "link_attachment": "https://example.com/"});
    assert_eq!(
        sent,
        [first, json!({"media_type": "TEXT", "text": "Two", "reply_to_id": "17900000000000002"})]
    );
}

#[tokio::test]
async fn what_they_are_known_to_refuse_is_refused_at_submission() {
    let world = World::with(&QUICK).await;
    let (threads, instagram, facebook) = channels(&world).await;
    let (picture, short) =
        (picture(&world, "").await, world.live.upload(&world.brand, VIDEO, &[]).await.ok());
    let words = |start: &str, count| (0..count).map(|number| format!("{start}{number} ")).collect::<String>();
    let (link, none) = (json!({"link": "https://example.com/"}), Value::Null);

    for (request, code) in [
        (threads.request(&["Hi", &words("https://a.example/", 6)], &[], none.clone()), "too_many_links"),
        (threads.request(&[&words("https://a.example/", 5)], &[], link.clone()), "too_many_links"),
        (threads.request(&["Hi"], &[], json!({"topic": "R&D"})), "invalid_option"),
        (threads.request(&["Hi"], &[&picture], link.clone()), "invalid_option"),
        (facebook.request(&["Hi"], &[&picture], link.clone()), "invalid_option"),
        (instagram.request(&["Hi"], &[], none.clone()), "media_required"),
        (instagram.request(&["Hi"], &[&short], none.clone()), "video_too_short"),
        (instagram.request(&[&words("#tag", 31)], &[&picture], none.clone()), "too_many_hashtags"),
        (instagram.request(&[&words("@user", 21)], &[&picture], none.clone()), "too_many_mentions"),
    ] {
        world.live.post("/v1/posts", request).await.refused(422, code);
    }

    threads.target(&threads.post(&words("https://a.example/", 5).repeat(2), &[]).await, "published").await;
    let fullest = words("#tag", 30) + &words("@user", 20);
    instagram.target(&instagram.post(&fullest, &[&picture]).await, "published").await;
}

#[tokio::test]
async fn facebook_gets_a_forgotten_photo_again_and_a_post_that_it_does_not_show_goes_to_a_person() {
    let world = World::with(&QUICK).await;
    let (on, picture) = tokio::join!(Channel::<Facebook>::new(&world), picture(&world, ""));
    on.fake.script([Step::Hold]);
    let post = on.post("Again", &[&picture]).await;
    on.fake.wait_for_publishes(1).await;
    on.fake.platform().forget_uploads();
    on.fake.release();
    on.target(&post, "published").await;
    assert_eq!(on.fake.calls("/photos"), 2);

    on.fake.script([Step::Reset]);
    on.target(&on.post("Lost", &[]).await, "needs_attention").await;

    assert_eq!(on.fake.texts(), ["Again"]);
}

#[tokio::test]
async fn an_instagram_account_from_a_sign_in_deletes_with_the_persons_token_for_as_long_as_that_lasts() {
    let (fake, net) = (Fake::<Instagram>::start().await, Client::new("127.0.0.0/8".parse().unwrap()));
    let connector = crier_platforms::connector(crier_domain::Platform::Instagram).unwrap();
    let grant = Grant {
        access_token: Authority::ACCESS_TOKEN.into(),
        api_url: fake.url().parse().ok(),
        ..Grant::default()
    };
    let signed_in = Access {
        net: &net,
        credentials: &Credentials::default().with(grant),
        deadline: Time::now() + PATIENCE,
    };
    let accounts = connector.accounts(&signed_in).await.unwrap();
    let (access, post) = (
        Access { credentials: &accounts[0].credentials, ..signed_in },
        Landed { id: "1".into(), ..Landed::default() },
    );
    fake.change_posts(|posts| posts.push(Posted { id: "1".into(), ..Posted::default() }));

    connector.delete(&access, &post).await.unwrap();
    assert_eq!((accounts.len(), fake.posts().len()), (1, 0));

    fake.script_path("/1", [Step::Unauthorized]);
    let lapsed = connector.delete(&access, &post).await;
    assert!(matches!(lapsed, Err(CallError::Failed(Failure { class: Class::Rejected, .. }))), "{lapsed:?}");
}

#[tokio::test]
async fn counts_are_read_until_the_post_is_gone() {
    let world = World::with(&[
        QUICK[0],
        ("CRIER_ENGAGEMENT_SCHEDULE", "1s,2s,3s,4s,6s,8s,12s,16s,24s,32s,48s,64s,1h"),
    ])
    .await;
    let (threads, instagram, facebook) = channels(&world).await;
    let (youtube, tiktok) = tokio::join!(Channel::<Youtube>::new(&world), Channel::<Tiktok>::new(&world));
    let video = clip(&world).await;

    async fn check<P: Platform>(on: &Channel<P>, media: &[&Value], expected: Value) {
        let post = on.post("Counted", media).await;
        on.target(&post, "published").await;
        on.fake.change_posts(|posts| posts.last_mut().unwrap().reactions = [4, 3, 2, 1]);
        let read = on.target_where(&post, |target| target["engagement"]["likes"] == 4).await;
        let figures = ["reposts", "replies", "quotes", "views"].map(|name| &read["engagement"][name]);
        assert_eq!(json!(figures), expected, "{}", P::PROVIDER);

        on.fake.change_posts(Vec::clear);
        on.target_where(&post, |target| target["engagement"]["state"] == "deleted").await;
    }
    let video = [&video];
    tokio::join!(
        check(&threads, &[], json!([3, 2, 1, 40])),
        check(&instagram, &video, json!([3, 2, 0, null])),
        async {
            check(&facebook, &[], json!([3, 2, 0, null])).await;
            check(&facebook, &video, json!([0, 2, 0, null])).await;
        },
        check(&youtube, &video, json!([0, 2, 0, 40])),
        check(&tiktok, &video, json!([3, 2, 0, 40])),
    );
}
