use super::*;

#[test]
fn a_wrong_key_is_refused_with_its_line_and_without_its_value() {
    let url = "url = 'http://localhost:0/hush'";
    let cases = [
        ("[delivery]\nname = 'a'".into(), 1, "in double brackets"),
        ("[[delivery]]\nkind = 'desktop'".into(), 1, "missing field `name`"),
        (table("a", "pigeon", ""), 3, "`webhook`"),
        (table("", "desktop", ""), 2, "a name is one line"),
        (table("a", "desktop", "") + &table("a", "desktop", ""), 6, "an earlier delivery has this name"),
        (table("a", "webhook", ""), 3, "needs a `url`"),
        (table("a", "webhook", "secret = 'hush'"), 4, "`secret`: unknown field"),
        (table("a", "webhook", "url = http://localhost:0/hush"), 4, "`url`"),
        (table("a", "webhook", "whsec_hushA1=="), 4, "`…`"),
        (webhook("a", "hush", "secret_env = 'A'"), 6, "not both"),
        (webhook("a", "hush", "topic = 'hush'"), 6, "only for kind ntfy"),
        (webhook("a", "hush", "token_env = 'A'"), 6, "only for kind ntfy"),
        (webhook("a", "hush", "token_file = 'A'"), 6, "only for kind ntfy"),
        (webhook("a", "hush", "command = 'hush'"), 6, "only for kind command"),
        (webhook("a", "hush", "argv = ['hush']"), 6, "only for kind command"),
        (table("a", "ntfy", &format!("{url}\nsecret_file = 'a'")), 5, "only for kind webhook"),
        (table("a", "ntfy", &format!("{url}\nsecret_env = 'a'")), 5, "only for kind webhook"),
        (table("a", "desktop", url), 4, "only for kind webhook, ntfy or nats"),
        (table("a", "desktop", "allow_http = false"), 4, "only for kind webhook or ntfy"),
        (table("a", "command", ""), 3, "needs `command`"),
        (table("a", "command", "command = ' '"), 4, "not blank"),
        (table("a", "command", "command = 'true'\nargv = ['true']"), 5, "not both"),
        (table("a", "command", "argv = 'true hush'"), 4, "a list of strings"),
        (table("a", "command", "argv = []"), 4, "a list of strings"),
        (table("a", "command", "argv = ['true', \"\\u0000\"]"), 4, "no NUL"),
        (table("a", "desktop", "timeout = 0"), 4, "above 0"),
        (table("a", "desktop", "timeout = '2h'"), 4, "at most 1h"),
        (table("a", "desktop", "min_duration = 'long'"), 4, "a duration"),
        (table("a", "desktop", "events = ['delivery.test']"), 4, "\"task.finished\""),
        (table("a", "desktop", "events = []"), 4, "one or more"),
        (table("a", "desktop", "sessions = []"), 4, "leave the key out"),
        (table("a", "desktop", "sessions = ['']"), 4, "1 to 200 characters"),
        (format!("delivery = [{{ name = 'a', kind = 'desktop', {url} }}]"), 1, "only for kind"),
    ];
    let home = Home::new();
    for (text, line, cause) in cases {
        home.configure(&text);
        let said = home.run(&["serve"]).exits(125).stderr;
        assert!(said.contains(&format!("line {line}:")) && said.contains(cause), "{text}\n{said}");
        assert!(!said.contains("hush"), "{said}");
    }
}
