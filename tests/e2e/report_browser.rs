//! Headless Chromium, driven over its DevTools pipe.

use std::{
    io::{BufRead, BufReader, Write},
    os::unix::fs::MetadataExt,
    process::{Child, ChildStdout, Stdio},
};

use base64::{Engine, engine::general_purpose::STANDARD};

use crate::support::*;

const FLAGS: &str = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
    --disable-component-update --disable-sync --hide-scrollbars --no-proxy-server --remote-debugging-pipe";
/// Every name fails to resolve, so the browser reaches nothing but the test's own server.
const OFFLINE: &str = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1";

pub struct Browser {
    process: Child,
    answers: BufReader<ChildStdout>,
    session: Option<Value>,
    /// Uncaught exceptions, and what the page's policy blocked.
    pub errors: Vec<Value>,
    _profile: tempfile::TempDir,
}

impl Browser {
    pub fn start(lab: &Lab) -> Self {
        let program =
            std::env::var("REVROLL_LAB_CHROMIUM").unwrap_or_else(|_| "chromium".to_owned());
        let profile = tempfile::tempdir().unwrap();
        let mut command = lab.command("sh");
        // The pipe is on descriptors 3 and 4.
        command
            .args([
                "-c",
                r#"exec "$@" 3<&0 4>&1 >/dev/null 2>&1"#,
                "sh",
                &program,
                OFFLINE,
            ])
            .args(FLAGS.split(' '));
        command.arg(format!("--user-data-dir={}", profile.path().display()));
        // Chromium refuses to start as root with its sandbox.
        command.args((profile.path().metadata().unwrap().uid() == 0).then_some("--no-sandbox"));
        let mut process = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let answers = BufReader::new(process.stdout.take().unwrap());
        let mut browser = Self {
            process,
            answers,
            session: None,
            errors: Vec::new(),
            _profile: profile,
        };
        let target = browser.call("Target.createTarget", json!({"url": "about:blank"}));
        let attached = browser.call(
            "Target.attachToTarget",
            json!({"targetId": target["targetId"], "flatten": true}),
        );
        browser.session = Some(attached["sessionId"].clone());
        browser.call("Runtime.enable", json!({}));
        browser.call("Log.enable", json!({}));
        browser.resize(1220, 900);
        browser
    }

    fn call(&mut self, method: &str, params: Value) -> Value {
        let mut request = json!({"id": 1, "method": method, "params": params});
        if let Some(session) = &self.session {
            request["sessionId"] = session.clone();
        }
        let gone = "Chromium is not running; install it, or name it in REVROLL_LAB_CHROMIUM";
        self.process
            .stdin
            .as_mut()
            .unwrap()
            .write_all(format!("{request}\0").as_bytes())
            .expect(gone);
        loop {
            let mut bytes = Vec::new();
            self.answers.read_until(0, &mut bytes).unwrap();
            bytes.pop().expect(gone);
            let mut message: Value = serde_json::from_slice(&bytes).unwrap();
            if message["id"] == 1 {
                assert_eq!(message["error"], Value::Null, "{request}");
                return message["result"].take();
            }
            if message["method"] == "Runtime.exceptionThrown"
                || message["params"]["entry"]["level"] == "error"
            {
                self.errors.push(message);
            }
        }
    }

    pub fn evaluate(&mut self, expression: &str) -> Value {
        let mut answer = self.call(
            "Runtime.evaluate",
            json!({"expression": expression, "returnByValue": true}),
        );
        assert_eq!(answer["exceptionDetails"], Value::Null, "{expression}");
        answer["result"]["value"].take()
    }

    pub fn open(&mut self, lab: &Lab, url: &str) {
        self.call("Page.navigate", json!({"url": url}));
        let loaded = format!(
            "location.href == {} && document.readyState == 'complete'",
            json!(url)
        );
        lab.wait_until("the page to load", || self.evaluate(&loaded) == true);
        assert_eq!(self.errors, Vec::<Value>::new());
    }

    pub fn text(&mut self, selector: &str) -> String {
        self.evaluate(&format!(
            "document.querySelector({}).innerText",
            json!(selector)
        ))
        .as_str()
        .unwrap()
        .to_owned()
    }

    pub fn count(&mut self, selector: &str) -> Value {
        self.evaluate(&format!(
            "document.querySelectorAll({}).length",
            json!(selector)
        ))
    }

    /// With the mouse, so that it fails if something covers the element.
    pub fn click(&mut self, selector: &str) {
        let middle = self.evaluate(&format!(
            "{{ const node = document.querySelector({}); node.scrollIntoView({{block: 'center'}});
               const box = node.getBoundingClientRect(); [box.x + box.width / 2, box.y + box.height / 2] }}",
            json!(selector)
        ));
        for step in ["mousePressed", "mouseReleased"] {
            let event = json!({"type": step, "x": middle[0], "y": middle[1], "button": "left", "clickCount": 1});
            self.call("Input.dispatchMouseEvent", event);
        }
    }

    pub fn type_into(&mut self, selector: &str, text: &str) {
        self.click(selector);
        self.call("Input.insertText", json!({"text": text}));
    }

    pub fn resize(&mut self, width: u32, height: u32) {
        let screen =
            json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false});
        self.call("Emulation.setDeviceMetricsOverride", screen);
    }

    /// Saves a screenshot if `REVROLL_LAB_SCREENSHOTS` names a folder for them.
    pub fn screenshot(&mut self, name: &str) {
        let Ok(folder) = std::env::var("REVROLL_LAB_SCREENSHOTS") else {
            return;
        };
        let whole = self.count("dialog[open]") == 0;
        let picture = self.call(
            "Page.captureScreenshot",
            json!({"captureBeyondViewport": whole}),
        );
        std::fs::write(
            format!("{folder}/{name}.png"),
            STANDARD.decode(picture["data"].as_str().unwrap()).unwrap(),
        )
        .unwrap();
    }
}

impl Drop for Browser {
    /// Chromium exits when its pipe closes.
    fn drop(&mut self) {
        drop(self.process.stdin.take());
        self.process.wait().ok();
    }
}
