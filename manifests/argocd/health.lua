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
local elected = condition("LeaderElected") or ready
-- Having no members, or being between turns, is healthy. The message names the worst problem, if there is one.
if ready.status == "True" then
  return health("Healthy", status.problems and ready or elected)
end
-- Degraded would fail a sync whose first pods are only slow to start.
local is_starting = not status.term and (elected.reason == "NoEligibleMember" or elected.reason == "AwaitingGrant")
if ready.status == "False" and ready.reason ~= "Progressing" and not is_starting then
  return health("Degraded", ready)
end
return health("Progressing", ready)
