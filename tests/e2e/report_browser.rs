//! Headless Firefox, driven over WebDriver BiDi.

use std::{net::TcpStream, path::PathBuf, time::Duration};

use base64::{Engine, engine::general_purpose::STANDARD};
use tokio_tungstenite::tungstenite::{self, WebSocket};

use crate::support::*;

/// No name resolves, so the browser reaches nothing but the test's own server. Scroll bars take no room, as on a phone.
const PREFERENCES: &str = r#"
user_pref("network.dns.disabled", true);
user_pref("network.proxy.type", 0);
user_pref("network.trr.mode", 5);
user_pref("ui.useOverlayScrollbars", 1);
"#;

/// Firefox sends no event of its own for what a page's policy blocks.
const LOG_VIOLATIONS: &str = "() => addEventListener('securitypolicyviolation', \
    (event) => console.error(`blocked by ${event.violatedDirective}`))";

const EVENTS: [&str; 3] = [
    "log.entryAdded",
    "network.fetchError",
    "network.responseCompleted",
];

pub struct Browser {
    socket: WebSocket<TcpStream>,
    tab: Value,
    /// Uncaught exceptions, failed requests, and what the page's policy blocked.
    pub errors: Vec<Value>,
    _process: Process,
}

fn start_firefox(lab: &Lab, port: u16) -> Process {
    let bin = tools::install("firefox").unwrap();
    let profile = PathBuf::from(lab.write(&format!("firefox-{port}/user.js"), PREFERENCES))
        .with_file_name("");
    // Not through the package's wrapper, whose death would leave the browser running.
    let mut command = lab.command(bin.join("FirefoxApp/firefox"));
    command
        .args([
            "--headless",
            "--no-remote",
            "--remote-debugging-port",
            &port.to_string(),
            "--profile",
        ])
        .arg(&profile)
        .env("HOME", &profile)
        .env("LD_LIBRARY_PATH", bin.with_file_name("lib"));
    let process = lab.spawn("firefox", &mut command);
    lab.wait_until("Firefox to listen", || {
        assert_eq!(process.exit_code(), None, "{}", process.log());
        process.log().contains("WebDriver BiDi listening")
    });
    process
}

fn is_error(event: &Value) -> bool {
    let details = &event["params"];
    // Leaving a page cancels its requests.
    let failed = details["errorText"]
        .as_str()
        .is_some_and(|text| text != "NS_BINDING_ABORTED");
    failed || details["level"] == "error" || details["response"]["status"].as_u64() >= Some(400)
}

/// The protocol wraps each value with its type.
fn plain(remote: &Value) -> Value {
    let members = || remote["value"].as_array().unwrap().iter();
    match remote["type"].as_str() {
        Some("array") => members().map(plain).collect(),
        Some("object") => members()
            .map(|pair| (pair[0].as_str().unwrap(), plain(&pair[1])))
            .collect(),
        _ => remote["value"].clone(),
    }
}

impl Browser {
    pub fn start(lab: &Lab) -> Self {
        let port = free_port();
        let process = start_firefox(lab, port);
        let stream = TcpStream::connect(("127.0.0.1", port)).unwrap();
        stream
            .set_read_timeout(Some(Duration::from_secs(180)))
            .unwrap();
        let (socket, _) =
            tungstenite::client(format!("ws://127.0.0.1:{port}/session"), stream).unwrap();
        let mut browser = Self {
            socket,
            tab: Value::Null,
            errors: Vec::new(),
            _process: process,
        };
        browser.call("session.new", json!({"capabilities": {}}));
        browser.tab =
            browser.call("browsingContext.create", json!({"type": "tab"}))["context"].take();
        let tabs = json!([browser.tab]);
        browser.call(
            "session.subscribe",
            json!({"events": EVENTS, "contexts": tabs}),
        );
        browser.call(
            "script.addPreloadScript",
            json!({"functionDeclaration": LOG_VIOLATIONS, "contexts": tabs}),
        );
        browser.resize(1220, 900);
        browser
    }

    fn call(&mut self, method: &str, params: Value) -> Value {
        let request = json!({"id": 1, "method": method, "params": params});
        self.socket.send(request.to_string().into()).unwrap();
        loop {
            let frame = self
                .socket
                .read()
                .unwrap_or_else(|error| panic!("Firefox did not answer {request}: {error}"));
            let mut message: Value = serde_json::from_slice(&frame.into_data()).unwrap();
            if message["type"] != "event" {
                assert_eq!(message["type"], "success", "{request}: {message}");
                return message["result"].take();
            }
            if is_error(&message) {
                self.errors.push(message);
            }
        }
    }

    pub fn evaluate(&mut self, expression: &str) -> Value {
        let answer = self.call(
            "script.evaluate",
            json!({"expression": expression, "target": {"context": self.tab}, "awaitPromise": false}),
        );
        assert_eq!(answer["exceptionDetails"], Value::Null, "{expression}");
        plain(&answer["result"])
    }

    pub fn go_to(&mut self, url: &str) {
        self.call(
            "browsingContext.navigate",
            json!({"context": self.tab, "url": url, "wait": "interactive"}),
        );
    }

    pub fn open(&mut self, lab: &Lab, url: &str) {
        self.go_to(url);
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
        let actions = json!([
            {"type": "pointerMove", "x": middle[0], "y": middle[1]},
            {"type": "pointerDown", "button": 0},
            {"type": "pointerUp", "button": 0},
        ]);
        self.perform("pointer", actions);
    }

    pub fn type_into(&mut self, selector: &str, text: &str) {
        self.click(selector);
        self.press(text);
    }

    /// To whatever has the keyboard.
    pub fn press(&mut self, text: &str) {
        let press =
            |key: char| ["keyDown", "keyUp"].map(|step| json!({"type": step, "value": key}));
        self.perform("key", text.chars().flat_map(press).collect());
    }

    fn perform(&mut self, device: &str, actions: Value) {
        let source = json!({"type": device, "id": device, "actions": actions});
        self.call(
            "input.performActions",
            json!({"context": self.tab, "actions": [source]}),
        );
    }

    pub fn resize(&mut self, width: u32, height: u32) {
        let viewport = json!({"width": width, "height": height});
        self.call(
            "browsingContext.setViewport",
            json!({"context": self.tab, "viewport": viewport}),
        );
    }

    /// Saves a screenshot if `REVROLL_LAB_SCREENSHOTS` names a folder for them.
    pub fn screenshot(&mut self, name: &str) {
        let Ok(folder) = std::env::var("REVROLL_LAB_SCREENSHOTS") else {
            return;
        };
        let origin = if self.count("dialog[open]") == 0 {
            "document"
        } else {
            "viewport"
        };
        let picture = self.call(
            "browsingContext.captureScreenshot",
            json!({"context": self.tab, "origin": origin}),
        );
        std::fs::write(
            format!("{folder}/{name}.png"),
            STANDARD.decode(picture["data"].as_str().unwrap()).unwrap(),
        )
        .unwrap();
    }
}
