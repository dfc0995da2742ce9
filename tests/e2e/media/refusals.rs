use crier_tests::samples::{VIDEO, long_video, photo};
use crier_tests::{Fields, Reply, World};
use futures::StreamExt;
use reqwest::Method;
use serde_json::json;

use super::{in_jetstream, post};

#[tokio::test]
async fn a_bad_file_is_refused_with_its_cause_and_leaves_nothing() {
    let world = World::with(&[("CRIER_MAX_VIDEO_MIB", "2")]).await;
    let (api, brand, whole) = (&world.test, &*world.brand, photo(64, 48, 8, 1));
    let before = world.log_end().await;
    let mut bomb = whole.clone();
    let frame = memchr::memmem::find(&bomb, b"\xff\xc0\0\x11\x08").unwrap();
    bomb[frame + 5..frame + 9].fill(0xea);
    let files = [
        (bomb, 422, "media_too_many_pixels"),
        (whole[..whole.len() - 100].to_vec(), 422, "media_damaged"),
        (VIDEO[..VIDEO.len() - 100].to_vec(), 422, "media_damaged"),
        ([&whole[..4], b"<script>alert(1)</script>"].concat(), 422, "media_damaged"),
        (b"<svg onload='alert(1)'/>".to_vec(), 422, "media_type_unsupported"),
        (Vec::new(), 422, "media_empty"),
        ([whole.clone(), vec![0; 16 << 20]].concat(), 413, "media_too_large"),
    ];

    for (file, status, code) in files {
        api.upload(brand, file, &[]).await.refused(status, code);
    }
    api.upload_body(brand, reqwest::Body::wrap_stream(long_video(3 << 20).boxed()))
        .await
        .refused(413, "media_too_large");
    api.upload("nobody", VIDEO, &[]).await.refused(404, "not_found");
    api.upload(brand, VIDEO, &[("caption", "x")]).await.refused(400, "unknown_field");
    api.upload(brand, whole.clone(), &[("alt", &"a".repeat(1001))]).await.refused(422, "too_long");
    let raw = |content_type, body| {
        Reply::to(
            api.request(Method::POST, &format!("/v1/media?brand={brand}"))
                .header("content-type", content_type)
                .body(body),
        )
    };
    raw("image/jpeg", VIDEO.to_vec()).await.refused(422, "media_type_mismatch");
    // By its length, before its bytes are looked at.
    raw("video/mp4", vec![0; (16 << 20) + 1]).await.refused(413, "media_too_large");
    let unclosed = [b"--b\r\nContent-Disposition: form-data; name=\"file\"\r\n\r\n", VIDEO].concat();
    raw("multipart/form-data; boundary=b", unclosed).await.refused(400, "body_incomplete");
    raw("multipart/form-data; boundary=b", vec![b'x'; 6 << 20]).await.refused(400, "invalid_form");

    assert_eq!((world.log_end().await, in_jetstream(&world).await), (before, (0, 0)));
}

#[tokio::test]
async fn an_encoding_that_a_platform_refuses_shows_in_the_preview_and_at_submission() {
    let world = World::start().await;
    let (api, brand) = (&world.test, &*world.brand);
    for platform in ["facebook", "threads", "x"] {
        api.sandbox(brand, platform).await;
    }
    let video = api.upload(brand, crier_tests::samples::STUDIO, &[]).await.ok();
    let request = json!({"brand": brand, "content": {"body": "Look"}, "media": [video.id()]});

    let preview = api.post("/v1/posts/preview", request).await.text();
    let refusal = post(api, brand, "Look", &[&video]).await.refused(422, "video_codec_unsupported");

    let said: Vec<_> = refusal.list("errors").iter().map(|problem| problem.text("message")).collect();
    let expected = [
        "colour encoded as 4:4:4; threads takes 4:2:0. Export it again",
        "6 channels of sound; threads takes 2.",
        "96000 Hz sound; threads takes 48000.",
        "colour encoded as 4:4:4; x takes 4:2:0.",
        "6 channels of sound; x takes 2.",
    ];
    assert_eq!(said.len(), expected.len(), "{said:?}");
    for (said, expected) in said.iter().zip(expected) {
        assert!(said.contains(expected) && preview.contains(expected), "{said}\n{preview}");
    }
    assert_eq!(preview.matches("video_index_last").count(), 1, "{preview}");
}

#[tokio::test]
async fn a_post_hears_of_every_problem_with_its_media_on_every_channel() {
    let world = World::start().await;
    let (api, brand) = (&world.test, &*world.brand);
    for platform in ["instagram", "pinterest", "telegram"] {
        api.sandbox(brand, platform).await;
    }
    let (tall, video) =
        (api.upload(brand, photo(30, 90, 8, 1), &[]).await.ok(), api.upload(brand, VIDEO, &[]).await.ok());

    let refusal = post(api, brand, "Look", &[&tall, &video]).await.refused(422, "video_alone");

    let problems = refusal.list("errors").iter();
    let problems: Vec<_> = problems
        .map(|problem| ["/detail/platform", "code", "param"].map(|field| problem.text(field)))
        .collect();
    let expected = [
        ["instagram", "video_alone", "media"],
        ["instagram", "media_aspect_ratio", "media[0]"],
        ["instagram", "video_too_short", "media[1]"],
        ["instagram", "video_frame_rate", "media[1]"],
        ["pinterest", "video_alone", "media"],
        ["pinterest", "video_too_short", "media[1]"],
        ["telegram", "video_alone", "media"],
    ];
    assert_eq!(problems, expected);
    api.post("/v1/posts", json!({"brand": brand, "content": {"body": "Look"}}))
        .await
        .refused(422, "media_required");
    api.delete(format!("/v1/media/{}", tall.id())).await.ok();
}
