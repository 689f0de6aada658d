//! `helm/v4` Chart, and the rendering that it shares with the SDKs' older one.

use windlass_charts::{
    ChartSource, Content, Hook, Manifests, PostRenderer, RESOURCE_POLICY, Render, Rendered, Repository, Values,
    is_keep_policy,
};
use windlass_engine::Reporter;
use windlass_model::{Map, Value, map_to_json};

use super::{Arguments, Components, Member, Result, Site, rejected, secrecy, sources, values};

pub struct Request {
    pub source: ChartSource,
    /// Without values.
    pub render: Render,
    pub values: Map,
}

/// The objects to deploy, and the hooks among or beside them that Helm would have run.
pub struct Rendering {
    pub members: Vec<Member>,
    pub hooks: Vec<String>,
}

impl Rendering {
    pub fn new(Manifests { objects, hooks }: Manifests, keep: impl Fn(&Hook) -> bool) -> Self {
        // Only Helm 2 knew this event. Later ones pass it on from `crds/` alone, as part of an ordinary object.
        let (definitions, hooks): (Vec<_>, Vec<_>) = hooks.into_iter().partition(|hook| hook.events == ["crd-install"]);
        let named = hooks.iter().filter(|hook| !hook.is_test()).map(Hook::to_string).collect();
        let kept = definitions.into_iter().chain(hooks.into_iter().filter(keep)).map(|hook| hook.object);
        Self { members: objects.into_iter().chain(kept).map(Member::from).collect(), hooks: named }
    }
}

impl Components {
    /// `None` if only the cluster can tell, and it is not known yet.
    pub(super) async fn chart(
        &self,
        mut arguments: Arguments,
        name: &str,
        namespace: Option<&str>,
        reporter: &Reporter,
    ) -> Result<Option<Vec<Member>>> {
        let wants_hooks = arguments.flag("includeHooks")?;
        let declared = arguments.value("values").unwrap_or(Value::Object(Map::new()));
        let files = arguments.list("valueYamlFiles")?;
        let source = self.chart_source(&mut arguments).await?;
        let render = Render {
            release: arguments.text("name")?.unwrap_or_else(|| name.to_owned()),
            namespace: namespace.map(str::to_owned),
            cluster: if let Site::Cluster(Ok(cluster)) = &self.site { Some(cluster.clone()) } else { None },
            include_crds: !arguments.flag("skipCrds")?,
            post_renderer: post_renderer(arguments.nested("postRenderer")?)?,
            ..Render::default()
        };
        arguments.finish()?;
        if namespace.is_none() {
            return Ok(None);
        }

        let with_hooks = wants_hooks && matches!(self.site, Site::Folder);
        let read = |it: Rendered| Ok(Rendering::new(it.manifests()?, |hook| with_hooks && !hook.is_test()));
        let request = Request { source, render, values: values::gather(&files, declared.clone(), &self.folder).await? };
        let Some(Rendering { mut members, hooks }) = self.render(request, &declared, read, reporter).await? else {
            return Ok(None);
        };
        if wants_hooks && !with_hooks {
            reporter.warn("`includeHooks` is ignored: it needs a provider with `renderYamlToDirectory`");
        }
        if !with_hooks {
            self.warn_of_hooks(&hooks, "the chart's hooks are left out, and will not run", reporter);
        }
        for member in &mut members {
            match member.annotation(RESOURCE_POLICY) {
                Some(policy) if is_keep_policy(policy) => member.retained = true,
                Some(_) => reporter
                    .warn(format!("{RESOURCE_POLICY} is ignored on {}: the only policy is `keep`", member.object)),
                None => {}
            }
        }
        Ok(Some(members))
    }

    async fn chart_source(&self, arguments: &mut Arguments) -> Result<ChartSource> {
        let mut options = arguments.nested("repositoryOpts")?;
        let repository = Repository {
            repo: options.text("repo")?,
            username: options.text("username")?,
            password: options.text("password")?,
            ca: self.content(options.value("caFile"), "repositoryOpts.caFile").await?,
            certificate: self.content(options.value("certFile"), "repositoryOpts.certFile").await?,
            key: self.content(options.value("keyFile"), "repositoryOpts.keyFile").await?,
            plain_http: arguments.flag("plainHttp")?,
        };
        options.finish()?;
        Ok(ChartSource {
            chart: arguments.required_text("chart")?,
            version: arguments.text("version")?,
            devel: arguments.flag("devel")?,
            repository,
            verify: arguments.flag("verify")?,
            keyring: self.content(arguments.value("keyring"), "keyring").await?,
            dependency_update: arguments.flag("dependencyUpdate")?,
        })
    }

    async fn content(&self, asset: Option<Value>, input: &str) -> Result<Option<Content>> {
        let Some(asset) = asset else { return Ok(None) };
        Ok(Some(Content::Bytes(sources::asset(&asset, input, &self.folder).await?.0)))
    }

    /// A chart can look at its cluster. With that unknown, it is rendered only as a first impression: where nothing is
    /// deployed yet that a wrong guess could seem to change, and only if it renders at all.
    pub(super) async fn render(
        &self,
        request: Request,
        declared: &Value,
        read: impl Fn(Rendered) -> windlass_charts::Result<Rendering>,
        reporter: &Reporter,
    ) -> Result<Option<Rendering>> {
        if matches!(self.site, Site::Unknown { has_objects: true }) {
            return Ok(None);
        }
        match self.render_with_secrets(request, declared, read).await {
            Err(error) if matches!(self.site, Site::Unknown { .. }) => {
                reporter.warn(format!("the chart could not be rendered without its cluster: {error}"));
                Ok(None)
            }
            rendering => rendering.map(Some),
        }
    }

    /// `declared` is the values as the program wrote them.
    async fn render_with_secrets(
        &self,
        Request { source, render, values }: Request,
        declared: &Value,
        read: impl Fn(Rendered) -> windlass_charts::Result<Rendering>,
    ) -> Result<Rendering> {
        let password = source.repository.password.as_deref().map(|password| Value::from(password).into_secret());
        self.reporter.conceal(values.values().chain(&password));
        let helm = self.tools.helm(self.helm_settings.clone()).await.map_err(rejected)?;
        let chart = helm.fetch(&source).await.map_err(rejected)?;
        let render_with = async |values: &Map| {
            let values = map_to_json(values).map(Values::Json).into_iter().collect();
            read(helm.render(&chart, &Render { values, ..render.clone() }).await?)
        };
        if !values.values().any(Value::contains_secret) {
            return render_with(&values).await.map_err(rejected);
        }

        let decoys = secrecy::with_decoys(&values);
        let (rendering, decoyed) = tokio::join!(render_with(&values), render_with(&decoys));
        let (mut rendering, decoyed) = (rendering.map_err(rejected)?, decoyed.ok().map(|decoyed| decoyed.members));
        if let Some(decoyed) = &decoyed {
            secrecy::refuse_secret_names(declared, &rendering.members, decoyed)?;
        }
        secrecy::carry(&values, &mut rendering.members, decoyed.as_deref());
        Ok(rendering)
    }

    pub(super) fn warn_of_hooks(&self, hooks: &[String], what_happens: &str, reporter: &Reporter) {
        if !hooks.is_empty() && !self.quiet_hooks {
            reporter.warn(format!(
                "{what_happens}: {}. A `helm.v3.Release` runs hooks, and `suppressHelmHookWarnings` turns this off",
                hooks.join("; ")
            ));
        }
    }
}

fn post_renderer(mut arguments: Arguments) -> Result<Option<PostRenderer>> {
    if arguments.is_empty() {
        return Ok(None);
    }
    if arguments.holds_secret() {
        return Err(rejected("`postRenderer` cannot hold a secret, which would show on that program's command line"));
    }
    let renderer = PostRenderer { command: arguments.required_text("command")?, arguments: arguments.texts("args")? };
    arguments.finish().map(|()| Some(renderer))
}
