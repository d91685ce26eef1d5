-- Argo CD's health check for a LeaderElection. It uses no standard library, because Argo CD may offer none.
local status = obj.status or {}

local function condition(kind)
  local conditions = status.conditions or {}
  for index = 1, #conditions do
    if conditions[index].type == kind then
      return conditions[index]
    end
  end
end

local function health(verdict, cause)
  local message = cause.reason or cause.type
  if cause.message and cause.message ~= "" then
    message = message .. ": " .. cause.message
  end
  return { status = verdict, message = message }
end

local ready, stalled = condition("Ready"), condition("Stalled")

-- Conditions of an earlier generation say nothing about this one.
if not ready or status.observedGeneration ~= obj.metadata.generation then
  return { status = "Progressing", message = "Waiting for the operator to see this generation" }
end
if stalled and stalled.status == "True" then
  return health("Degraded", stalled)
end
-- LeaderElected only supplies the message: having no members, or being between turns, is healthy.
if ready.status == "True" then
  return health("Healthy", condition("LeaderElected") or ready)
end
if ready.status == "False" and ready.reason ~= "Progressing" then
  return health("Degraded", ready)
end
return health("Progressing", ready)
