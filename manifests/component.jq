# Takes the chart's objects under some values, and in $old its objects under the defaults. Gives the resources and the
# patches of a kustomize component that makes the same difference. Several components may change the operator's
# variables, so those are merged by name. Every other change is a JSON patch, in which rules are appended.

def id: "\(.kind)/\(.metadata.name)";
def target: {kind, name: .metadata.name};
def head: {apiVersion, kind, metadata: (.metadata | {name})};
def variables: .spec.template.spec.containers[0].env;
def pointer: map("/" + (tostring | gsub("~"; "~0") | gsub("/"; "~1"))) | add;

def operations($before; $path):
  if . == $before then empty
  elif type == "object" and ($before | type) == "object" then
    (keys[] as $key | .[$key] | operations($before[$key]; $path + [$key])),
    ((($before | keys) - keys)[] as $key | {op: "remove", path: ($path + [$key] | pointer)})
  elif $path == ["rules"] and $before - . == [] then (. - $before)[] | {op: "add", path: "/rules/-", value: .}
  else {op: "add", path: ($path | pointer), value: .}
  end;

def patch($before):
  if .kind == "Deployment" then
    (variables - ($before | variables) + (($before | variables) - variables | map({name, "$patch": "delete"}))) as $env
    | head + {spec: {template: {spec: {containers: [{name: "operator", env: $env}]}}}}
  else [operations($before; [])]
  end;

INDEX(.[]; id) as $new | INDEX($old[]; id) as $base | {
  resources: map(select($base[id] == null)),
  patches: [
    (.[] | $base[id] as $before | select($before != null and $before != .) | {target: target, patch: patch($before)}),
    ($old[] | select($new[id] == null) | {target: target, patch: (head + {"$patch": "delete"})})
  ]
}
