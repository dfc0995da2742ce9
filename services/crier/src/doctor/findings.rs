//! What the checks found, for people and for scripts.

use std::fmt::{self, Display};

use serde::Serialize;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Status {
    Ok,
    /// It works, with a risk that the operator may have chosen.
    Warning,
    Failed,
}

#[derive(Serialize)]
struct Finding {
    check: &'static str,
    status: Status,
    detail: String,
    fix: Option<String>,
}

#[derive(Default, Serialize)]
pub struct Findings(Vec<Finding>);

impl Findings {
    pub fn pass(&mut self, check: &'static str, detail: impl Display) {
        self.add(check, Status::Ok, detail, None);
    }

    pub fn warn(&mut self, check: &'static str, detail: impl Display, fix: impl Display) {
        self.add(check, Status::Warning, detail, Some(fix.to_string()));
    }

    pub fn fail(&mut self, check: &'static str, detail: impl Display, fix: impl Display) {
        self.add(check, Status::Failed, detail, Some(fix.to_string()));
    }

    /// Takes an error that would stop `crier serve`. Those end with their fix.
    pub fn stopped_by(&mut self, check: &'static str, error: &anyhow::Error) {
        let text = format!("{error:#}");
        let (detail, fix) = text.rsplit_once("; ").or(text.rsplit_once(": ")).unwrap_or((&text, &text));
        self.fail(check, detail, fix);
    }

    pub fn failures(&self) -> usize {
        self.0.iter().filter(|finding| finding.status == Status::Failed).count()
    }

    fn add(&mut self, check: &'static str, status: Status, detail: impl Display, fix: Option<String>) {
        self.0.push(Finding { check, status, detail: detail.to_string(), fix });
    }
}

impl Display for Findings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, Finding { check, status, detail, fix }) in self.0.iter().enumerate() {
            let status = match status {
                Status::Ok => "ok",
                Status::Warning => "warning",
                Status::Failed => "FAILED",
            };
            write!(f, "{}{status:<9}{check:<16}{detail}", if index == 0 { "" } else { "\n" })?;
            if let Some(fix) = fix {
                write!(f, "\n{:<25}Fix: {fix}", "")?;
            }
        }
        Ok(())
    }
}
