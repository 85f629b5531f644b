//! Tests of the objects that a cluster gets.

use super::*;

fn built(spec: Value, status: Value, kind: &str) -> Value {
    let cluster =
        json!({"metadata": {"name": "logs", "namespace": "team"}, "spec": spec, "status": status});
    let objects = build(&serde_json::from_value(cluster).unwrap(), "sakuin:default");
    objects.into_iter().find(|(resource, _)| resource.kind == kind).unwrap().1
}

#[test]
fn the_stateful_set_is_one_that_kubernetes_can_read_whole() {
    let object = built(json!({}), json!({}), "StatefulSet");
    let typed: StatefulSet = serde_json::from_value(object.clone()).unwrap();
    assert_eq!(
        serde_json::to_value(typed).unwrap()["spec"]["template"],
        object["spec"]["template"]
    );
    assert_eq!(object["spec"]["template"]["spec"]["containers"][0]["image"], "sakuin:default");
}

#[test]
fn a_pod_template_adds_to_the_operators() {
    let patch = json!({
        "metadata": {"labels": {"team": "a", keys::CLUSTER: "other"}},
        "spec": {"containers": [{"name": "sakuin", "env": [{"name": "RUST_LOG", "value": "debug"}]}]},
    });
    let template =
        &built(json!({"podTemplate": patch}), json!({}), "StatefulSet")["spec"]["template"];
    let (labels, container) = (&template["metadata"]["labels"], &template["spec"]["containers"][0]);
    assert_eq!([&labels["team"], &labels[keys::CLUSTER]], ["a", "logs"]);
    assert_eq!(
        [&container["env"][0]["name"], &container["env"][1]["name"]],
        ["POD_NAME", "RUST_LOG"]
    );
    assert_eq!(container["securityContext"]["readOnlyRootFilesystem"], true);
}

#[test]
fn a_lost_status_does_not_remove_pods_that_have_volumes() {
    let object = built(json!({}), json!({"volumes": ["logs-0", "logs-3"]}), "StatefulSet");
    assert_eq!(object["spec"]["replicas"], 4);
}

#[test]
fn the_budget_allows_one_disruption_or_none() {
    for (allowed, needed) in [(true, 1), (false, 2)] {
        let status =
            json!({"pods": 3, "volumes": ["logs-0", "logs-1"], "disruptionAllowed": allowed});
        let spec = &built(json!({}), status, "PodDisruptionBudget")["spec"];
        assert_eq!(spec["minAvailable"], needed);
        assert_eq!(spec["selector"]["matchExpressions"][0]["values"], json!(["logs-0", "logs-1"]));
    }
}

/// The flags after `sakuin serve --cluster NAME`, the mounted Secrets, and the probes' scheme.
fn security_setup(spec: Value) -> (String, Vec<Value>, Value) {
    let pod = &built(spec, json!({}), "StatefulSet")["spec"]["template"]["spec"];
    let (container, volumes) = (&pod["containers"][0], pod["volumes"].as_array().unwrap());
    let flags = container["command"].as_array().unwrap()[4..].iter().filter_map(Value::as_str);
    (
        flags.collect::<Vec<_>>().join(" "),
        volumes.iter().filter_map(|it| it["secret"].get("secretName").cloned()).collect(),
        container["livenessProbe"]["httpGet"]["scheme"].clone(),
    )
}

#[test]
fn tls_and_authentication_are_on_unless_each_is_turned_off() {
    let (flags, secrets, scheme) = security_setup(json!({}));
    assert!(flags.contains("--peer-name=logs.team.svc --admin-password-file="), "{flags}");
    assert_eq!(secrets, ["logs-node-tls", "logs-node-tls", "logs-admin", "logs-users"]);
    assert_eq!(scheme, "HTTPS");

    let (flags, secrets, scheme) =
        security_setup(json!({"security": {"tls": false, "userSecrets": ["more"]}}));
    assert!(!flags.contains("tls") && !flags.contains("--insecure"), "{flags}");
    assert_eq!(secrets, ["logs-admin", "logs-users", "more"]);
    assert_eq!(scheme, "HTTP");

    let (flags, secrets, _) =
        security_setup(json!({"security": {"authentication": false, "tlsSecret": "own"}}));
    assert!(flags.contains("--insecure"), "{flags}");
    assert_eq!(secrets, ["own", "logs-node-tls"]);
}

#[test]
fn only_limits_that_a_pod_would_accept_reach_it() {
    let limits = json!({"search.max_buckets": 1e6, "typo": 1, "http.max_content_length": "10mb"});
    let (flags, ..) = security_setup(json!({"limits": limits}));
    let wanted = "--limit=search.max_buckets=1000000 --limit=http.max_content_length=10mb";
    assert!(flags.contains(wanted) && !flags.contains("typo"), "{flags}");
}

#[test]
fn a_pods_account_has_no_right_to_secrets_and_none_to_change_what_runs() {
    for rule in built(json!({}), json!({"pods": 2}), "Role")["rules"].as_array().unwrap() {
        if rule["resources"] == json!(["pods/status"]) {
            assert_eq!(rule["resourceNames"], json!(["logs-0", "logs-1"]));
            continue;
        }
        let (resources, verbs) = (rule["resources"].to_string(), rule["verbs"].to_string());
        let writes =
            ["create", "update", "patch", "delete", "*"].iter().any(|it| verbs.contains(it));
        let runs_images =
            rule["apiGroups"] != json!(["sakuin.dev"]) || resources.contains("\"searchclusters\"");
        assert!(!(resources.contains("secrets") || writes && runs_images), "{rule}");
    }
}

#[test]
fn pods_get_the_claim_and_the_s3_service_of_their_cluster() {
    let s3 = json!({"endpoint": "https://s3.example", "secretName": "keys"});
    let object =
        built(json!({"backups": {"claimName": "nfs", "s3": s3}}), json!({}), "StatefulSet");
    let pod = &object["spec"]["template"]["spec"];
    let named = |list: &Value, name: &str| {
        list.as_array().unwrap().iter().find(|it| it["name"] == name).cloned().unwrap_or_default()
    };
    let (env, mounts) = (&pod["containers"][0]["env"], &pod["containers"][0]["volumeMounts"]);
    assert_eq!(named(&pod["volumes"], "backups")["persistentVolumeClaim"]["claimName"], "nfs");
    assert_eq!(
        named(mounts, "backups")["mountPath"],
        named(env, "SAKUIN_REPOSITORY_PATHS")["value"]
    );
    assert_eq!(named(mounts, "data")["mountPath"], "/data");
    assert_eq!(named(env, "AWS_ENDPOINT_URL")["value"], "https://s3.example");
    assert_eq!(named(env, "AWS_SECRET_ACCESS_KEY")["valueFrom"]["secretKeyRef"]["name"], "keys");
    assert_eq!(named(env, "SAKUIN_S3_AMBIENT_CREDENTIALS"), Value::Null);
}

fn pod_template(spec: Value) -> Value {
    built(spec, json!({}), "StatefulSet")["spec"]["template"].take()
}

#[test]
fn a_pod_always_has_a_memory_limit_and_its_request_is_no_higher() {
    for (given, request, limit) in [
        (json!({}), json!("1Gi"), json!("1Gi")),
        (json!({"requests": null, "limits": {"memory": null}}), json!("1Gi"), json!("1Gi")),
        (json!({"limits": {"memory": "512Mi"}}), json!("512Mi"), json!("512Mi")),
        (json!({"requests": {"memory": "256Mi"}}), json!("256Mi"), json!("1Gi")),
        (json!({"requests": {"memory": "8G"}}), json!("8G"), json!("8G")),
        (json!({"requests": {"memory": 4e9}}), json!(4e9), json!(4e9)),
        (
            json!({"requests": {"memory": "1Gi"}, "limits": {"memory": "2Gi"}}),
            json!("1Gi"),
            json!("2Gi"),
        ),
    ] {
        let patch = json!({"spec": {"containers": [{"name": "sakuin", "resources": given}]}});
        for spec in [json!({"resources": given}), json!({"podTemplate": patch})] {
            assert_eq!(
                pod_template(spec)["spec"]["containers"][0]["resources"],
                json!({"requests": {"cpu": "100m", "memory": request}, "limits": {"memory": limit}}),
                "{given}"
            );
        }
    }
}

#[test]
fn an_emptied_part_of_the_spec_is_as_good_as_an_absent_one() {
    for spec in [
        json!({"podTemplate": {"spec": null, "metadata": null}}),
        json!({"podTemplate": {"spec": {"securityContext": null, "affinity": null, "nodeSelector": null}}}),
        json!({"podTemplate": {"metadata": {"annotations": "not a map"}}}),
        json!({"limits": {"search.max_buckets": null}}),
        json!({"serviceAccount": {"annotations": {"role": null}}}),
    ] {
        assert_eq!(pod_template(spec.clone()), pod_template(json!({})), "{spec}");
    }
    let patch =
        json!({"spec": {"nodeSelector": {"pool": null}, "securityContext": {"fsGroup": null}}});
    let pod = &pod_template(json!({"podTemplate": patch}))["spec"];
    assert_eq!((&pod["nodeSelector"], pod["securityContext"].get("fsGroup")), (&json!({}), None));
}

#[test]
fn annotating_the_account_restarts_the_pods_and_annotating_the_service_does_not() {
    let annotations = json!({"annotations": {"example.com/role": "backups"}});
    for (field, kind, restarts) in
        [("serviceAccount", "ServiceAccount", true), ("service", "Service", false)]
    {
        let spec = json!({field: annotations});
        let metadata = &built(spec.clone(), json!({}), kind)["metadata"];
        assert_eq!(metadata["annotations"], annotations["annotations"]);
        assert_eq!(pod_template(spec) != pod_template(json!({})), restarts);
    }
}
