//! A stack's resources and their links, for Graphviz and for Mermaid.

use windlass_model::Urn;

use super::label;
use super::style::printable;

pub struct Graph<'a> {
    pub nodes: Vec<&'a Urn>,
    pub edges: Vec<Edge>,
    pub short_names: bool,
    pub dependency_color: &'a str,
    pub parent_color: &'a str,
}

/// As in Pulumi, an edge leads from a resource to what depends on it, but from a child to its parent.
pub struct Edge {
    pub from: usize,
    pub to: usize,
    pub is_parent: bool,
    /// The inputs that the dependency feeds.
    pub label: String,
}

impl Graph<'_> {
    /// `fragment` is the user's own DOT.
    pub fn dot(&self, fragment: Option<&str>) -> String {
        let mut lines = vec!["strict digraph {".to_owned()];
        lines.extend(fragment.map(str::to_owned));
        lines.extend(self.nodes.iter().enumerate().map(|(index, urn)| {
            let label = dot_string(if self.short_names { urn.name() } else { urn.as_str() });
            format!("    Resource{index} [label={label}];")
        }));
        lines.extend(self.edges.iter().map(|Edge { from, to, is_parent, label }| {
            let label = if label.is_empty() { String::new() } else { format!(", label={}", dot_string(label)) };
            format!("    Resource{from} -> Resource{to} [color={}{label}];", dot_string(self.color(*is_parent)))
        }));
        lines.join("\n") + "\n}"
    }

    /// The colours must be plain words or `#` and digits.
    pub fn mermaid(&self) -> String {
        let mut lines = vec!["flowchart LR".to_owned()];
        lines.extend(self.nodes.iter().enumerate().map(|(index, urn)| {
            let kind = if self.short_names { String::new() } else { mermaid_text(&label::kind(urn)) + "<br>" };
            // Mermaid refuses an empty label.
            let name = mermaid_text(if urn.name().is_empty() { " " } else { urn.name() });
            format!("    r{index}[\"{kind}{name}\"]")
        }));
        lines.extend(self.edges.iter().map(|Edge { from, to, is_parent, label }| {
            let label = if label.is_empty() { String::new() } else { format!("|\"{}\"|", mermaid_text(label)) };
            format!("    r{from} {}{label} r{to}", if *is_parent { "-.->" } else { "-->" })
        }));
        for is_parent in [false, true] {
            let edges = self.edges.iter().enumerate().filter(|(_, edge)| edge.is_parent == is_parent);
            let positions: Vec<_> = edges.map(|(position, _)| position.to_string()).collect();
            if !positions.is_empty() {
                lines.push(format!("    linkStyle {} stroke:{}", positions.join(","), self.color(is_parent)));
            }
        }
        lines.join("\n")
    }

    fn color(&self, is_parent: bool) -> &str {
        if is_parent { self.parent_color } else { self.dependency_color }
    }
}

/// Graphviz reads entities and escapes such as `\N` in a label.
fn dot_string(text: &str) -> String {
    format!("\"{}\"", printable(text).replace('\\', r"\\").replace('"', "\\\"").replace('&', "&amp;"))
}

/// Mermaid finds HTML, Markdown, icons, formulas and its own keywords in a label, so little but letters can stay.
fn mermaid_text(text: &str) -> String {
    let spell = |(position, character): (usize, char)| match character {
        _ if character.is_alphanumeric() || character == '/' || (character == '-' && position > 0) => character.into(),
        _ => format!("#{};", u32::from(character)),
    };
    printable(text).char_indices().map(spell).collect()
}

#[cfg(test)]
mod tests {
    use super::super::fixtures::urn;
    use super::*;

    #[test]
    fn names_stay_text_in_both_languages() {
        let urns = [urn("Secret", "a\"]; \\N&lt;\n<b>"), urn("Pod", "web-1")];
        let edges = vec![
            Edge { from: 0, to: 1, is_parent: false, label: "a|b, spec".into() },
            Edge { from: 1, to: 0, is_parent: true, label: String::new() },
        ];
        let nodes = urns.iter().collect();
        let mut graph = Graph { nodes, edges, short_names: true, dependency_color: "#246C60", parent_color: "red" };
        let dot = r##"strict digraph {
rankdir=LR
    Resource0 [label="a\"]; \\N&amp;lt;\\n<b>"];
    Resource1 [label="web-1"];
    Resource0 -> Resource1 [color="#246C60", label="a|b, spec"];
    Resource1 -> Resource0 [color="red"];
}"##;
        assert_eq!(graph.dot(Some("rankdir=LR")), dot);

        graph.short_names = false;
        let mermaid = r##"flowchart LR
    r0["Secret<br>a#34;#93;#59;#32;#92;N#38;lt#59;#92;n#60;b#62;"]
    r1["Pod<br>web-1"]
    r0 -->|"a#124;b#44;#32;spec"| r1
    r1 -.-> r0
    linkStyle 0 stroke:#246C60
    linkStyle 1 stroke:red"##;
        assert_eq!(graph.mermaid(), mermaid);
    }
}
