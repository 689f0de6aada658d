//! Files of objects whose `spec` is random YAML, made from the spellings on which readers are known to differ.

use fastrand::Rng;

const WORDS: &str = "y Y n N yes Yes YES yEs no No NO on On ON oN off Off OFF true True TRUE tRuE false False ~ null Null \
    NULL nUll = =~ .iNf -.nan inf NaN Infinity 2031-04-05 2031-4-5 2001-12-14t21:59:43.10-05:00 12:30 \
    190:20:30 1.2.3 10.0.0.1 500m 1Gi 1e3 1E+3 1e-7 1e21 1e400 1.10 0.1 -0 -0.0 +.5 5. 0640 0o640 0O17 089 0x1F 0X1f \
    -0x1F 0b11 -0b11 0b-1 1_000 _1 1_ 0_8 0x_1 9007199254740993 9223372036854775807 -9223372036854775808 \
    -9223372036854775809 123456789012345678901 0.30000000000000004 a:b a#b http://a/b#c=d --flag=1 -x - a- é 日本 😀 \
    it's say\"hi\" a\\b $(A) a*b a&b a!b a|b a>b a%b a@b a`b <a done: ...a ---a";
const NUMBER_PARTS: &str = "0 0 1 7 8 9 00 12 . . _ - + e E e- 0x 0o 0b f :";
const ESCAPES: &str =
    r#"\n \t \r \" \\ \0 \a \b \e \f \v \N \_ \L \P \x41 \xe9 \u00e9 \ufeff \U0001F600 \x7f \' ' # : yes --- é"#;
const REFUSED: &str = r#".inf -.Inf +.INF .NaN *nowhere @a `a %a "\q" "open [open {{a}} {~} ] |x "\ud83d""#;
const TAGS: &str = "!!str !!str !!int !!float !!bool !!null !local ! !<tag:yaml.org,2002:str>";
const BLOCK_LINES: [&str; 12] =
    ["text", "two words", "", "", "  indented", "# no comment", "---", "...", "a: b", "- c", "trailing ", "a\tb"];
const SEPARATORS: [&str; 8] = [
    "---\n",
    "---\n",
    "--- # note\n",
    "---   \n",
    "---\n---\n",
    "---\n# note\n---\n",
    "---\nnull\n---\n",
    "...\n---\n",
];

pub struct Generator {
    random: Rng,
    /// The anchors so far in this document, and whether each names a mapping.
    anchors: Vec<(String, bool)>,
}

impl Generator {
    /// Its objects are named `f<seed>-<number>`, and the last one `f<seed>-last`.
    pub fn file(seed: u64) -> String {
        let mut generator = Self { random: Rng::with_seed(seed), anchors: Vec::new() };
        let mut text = generator.pick(&["", "", "---\n", "# note\n", "\n\n", "\u{feff}"]).to_owned();
        for number in 0..generator.pick(&[0, 0, 0, 1, 2]) {
            text += &generator.document(&format!("f{seed}-{number}"));
            text += generator.pick(&SEPARATORS);
        }
        text += &generator.document(&format!("f{seed}-last"));
        match generator.random.u8(..10) {
            0 => text.replace('\n', "\r\n"),
            1 => text + generator.pick(&SEPARATORS),
            2 => text.strip_suffix('\n').unwrap().to_owned(),
            _ => text,
        }
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())]
    }

    fn word(&mut self, words: &'static str) -> &'static str {
        self.pick(&words.split_whitespace().collect::<Vec<_>>())
    }

    fn some(&mut self, most: usize, mut make: impl FnMut(&mut Self) -> String) -> Vec<String> {
        (0..self.random.usize(1..=most)).map(|_| make(self)).collect()
    }

    fn document(&mut self, name: &str) -> String {
        self.anchors.clear();
        let base = if self.random.bool() {
            self.anchors.extend([("one".to_owned(), true), ("two".to_owned(), true)]);
            "  bases: [&one {k1: one, k2: one}, &two {k2: two, k3: two}]\n"
        } else {
            ""
        };
        let mut spec = base.to_owned() + &self.mapping(2);
        if self.random.u8(..30) == 0 {
            spec += &format!("  last: {}\n", self.word(REFUSED));
        }
        format!("apiVersion: demo.test/v1\nkind: Gadget\nmetadata: {{name: {name}}}\nspec:\n{spec}")
    }

    fn mapping(&mut self, indent: usize) -> String {
        // Two spellings of one key, such as `1` and `"1"`, leave the winner to chance in kubectl.
        let mut has_odd_key = false;
        let member = |this: &mut Self| {
            let key = match this.random.u8(..8) {
                0 | 1 if this.anchors.iter().any(|(_, is_mapping)| *is_mapping) => {
                    return format!("{:indent$}<<: {}\n", "", this.merged());
                }
                2 | 3 if !std::mem::replace(&mut has_odd_key, true) => this.key(),
                _ => format!("k{}", this.random.u8(..4)),
            };
            format!("{:indent$}{key}:{}", "", this.value(indent))
        };
        self.some(3, member).concat()
    }

    /// A null key is refused at once here, and by kubectl only if no later key replaces its mapping.
    fn key(&mut self) -> String {
        let key = self.scalar();
        if key.ends_with('~') || key.eq_ignore_ascii_case("null") { self.key() } else { key }
    }

    fn merged(&mut self) -> String {
        let aliases: Vec<_> = self.anchors.iter().filter(|it| it.1).map(|(name, _)| format!("*{name}")).collect();
        let chosen = self.some(3, |this| aliases[this.random.usize(..aliases.len())].clone());
        if let [one] = &chosen[..] { one.clone() } else { format!("[{}]", chosen.join(", ")) }
    }

    /// What follows `key:` or `-` at column `indent`, with its last line end.
    fn value(&mut self, indent: usize) -> String {
        let (form, inner) = (self.random.u8(..if indent < 6 { 15 } else { 11 }), indent + 2);
        let text = match form {
            0 if !self.anchors.is_empty() => {
                return format!(" *{}\n", self.anchors[self.random.usize(..self.anchors.len())].0);
            }
            0..=4 => format!(" {}{}\n", self.scalar(), self.pick(&["", "", "", " ", " # note", "\t# note"])),
            5 => format!(" {}\n", self.folded(inner)),
            6 | 7 => format!(" {}\n", self.flow(inner, 2)),
            8 | 9 => self.block(inner),
            10 => "\n".to_owned(),
            11 => format!("\n{}", self.some(3, |this| format!("{:inner$}-{}", "", this.value(inner))).concat()),
            12 => {
                let item = |this: &mut Self| format!("{:inner$}- {}", "", this.mapping(inner + 2).trim_start());
                format!("\n{}", self.some(2, item).concat())
            }
            _ => format!("\n{}", self.mapping(inner)),
        };
        if self.random.u8(..5) > 0 {
            return text;
        }
        let name = format!("a{}", self.random.u32(..));
        self.anchors.push((name.clone(), form > 12));
        format!(" &{name}{text}")
    }

    fn scalar(&mut self) -> String {
        match self.random.u8(..20) {
            0..=9 => self.word(WORDS).to_owned(),
            10..=13 => {
                self.word("0 1 8 - + . 0x").to_owned() + &self.some(4, |it| it.word(NUMBER_PARTS).into()).concat()
            }
            14 | 15 => format!("'{}'", self.word(WORDS).replace('\'', "''")),
            16 | 17 => format!("\"{}\"", self.some(3, |this| this.word(ESCAPES).to_owned()).join(" ")),
            18 => format!("{} {}", self.word(TAGS), self.word("1 0x1F 1.5 yes ~ text '1' \"on\"")),
            _ => format!("!!binary {}", self.word("aGk= w6k= /w== aGk")),
        }
    }

    /// A plain or quoted scalar over several lines.
    fn folded(&mut self, indent: usize) -> String {
        let quote = self.pick(&["", "'", "\""]);
        let indent = if quote.is_empty() { indent } else { self.pick(&[indent, indent, indent - 2, 0]) };
        let line = |this: &mut Self| format!("{}{:indent$}word", this.pick(&["\n", "\n\n", " \n", "\\\n", "\n "]), "");
        format!("{quote}first{}{quote}", self.some(3, line).concat())
    }

    fn flow(&mut self, indent: usize, levels: usize) -> String {
        let is_mapping = self.random.bool();
        let item = |this: &mut Self| {
            let nested = levels > 0 && this.random.u8(..6) == 0;
            let value = if nested { this.flow(indent, levels - 1) } else { this.scalar() };
            if is_mapping { format!("k{}: {value}", this.random.u8(..4)) } else { value }
        };
        let indent = self.pick(&[indent, indent, indent - 2, 0]);
        let comma = [", ".to_owned(), ",".to_owned(), " , ".to_owned(), format!(",\n{:indent$}", "")];
        let items = self.some(3, item).join(&comma[self.random.usize(..4)]) + self.pick(&["", "", " ", ","]);
        if is_mapping { format!("{{{items}}}") } else { format!("[{items}]") }
    }

    fn block(&mut self, indent: usize) -> String {
        let header =
            [self.word("| >"), self.pick(&["", "", "-", "+", "2", "2-", "+2"]), self.pick(&["", "", " # note"])];
        let line = |this: &mut Self| match this.pick(&BLOCK_LINES) {
            "" => "\n".to_owned(),
            line => format!("{:indent$}{line}\n", ""),
        };
        format!(" {}\n{}", header.concat(), self.some(4, line).concat())
    }
}
