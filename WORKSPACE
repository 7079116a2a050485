workspace(name = "belay")

load("//third_party:repositories.bzl", "belay_repositories")

belay_repositories()
