//! Sending media to the API, and fetching it back.

use reqwest::multipart::{Form, Part};
use reqwest::{Body, Method};
use serde_json::Value;

use crate::{Api, Fields, Reply, http_client};

impl Api {
    /// Uploads a file in a form, with the other fields after it.
    pub async fn upload(
        &self,
        brand: &str,
        file: impl Into<Vec<u8>>,
        fields: &[(&'static str, &str)],
    ) -> Reply {
        let form = Form::new()
            .part("file", Part::bytes(file.into()).file_name("holiday.jpg"))
            .text("brand", brand.to_owned());
        let form = fields.iter().fold(form, |form, (name, value)| form.text(*name, value.to_string()));
        Reply::to(self.request(Method::POST, "/v1/media").multipart(form)).await
    }

    /// Uploads a file as the whole body.
    pub async fn upload_body(&self, brand: &str, body: impl Into<Body>) -> Reply {
        Reply::to(self.request(Method::POST, &format!("/v1/media?brand={brand}")).body(body)).await
    }
}

/// Follows the signed link of a media object, without a key.
pub async fn download(media: &Value) -> Reply {
    Reply::to(http_client().get(media.text("url"))).await
}
