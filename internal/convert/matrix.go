package convert

func convertSynapse(s *source) {
	d := s.newWorkloadDraft()
	d.carry(s.spec, "createNewPostgreSQL", "isOpenshift")
	if s.spec.get("isOpenshift").is(true) {
		s.advise("list its namespace in Pawl's --anyuid-namespaces first, so that its pods keep their users. " +
			"Otherwise OpenShift assigns others, which may not be able to read the volumes")
	}
	homeserver := s.spec.get("homeserver")
	d.put(homeserver.get("values"), "homeserver", "values")
	d.putLocal(homeserver.get("configMap"), "homeserver", "configMap")
	set(d.out, true, "homeserver", "keysOnVolume")
	if homeserver.get("values", "enableRegistration").is(true) {
		set(d.out, true, "homeserver", "values", "enableRegistrationWithoutVerification")
		s.advise("anyone can sign up, as before. " +
			"Remove enableRegistrationWithoutVerification to ask for a registration token")
	}
}

func convertHeisenbridge(s *source) {
	d := s.newBridgeDraft()
	d.carry(s.spec, "verboseLevel")
	d.putLocal(s.spec.get("configMap"), "configMap")
	if d.out["configMap"] == nil {
		// Its rooms and settings belong to the users of synapse-operator's registration.
		d.out["id"], d.out["botName"], d.out["userPrefix"] = "heisenbridge", "heisenbridge", "irc_"
	}
}

// convertMautrixSignal asks the user for the config on the volume. Only that copy has the database and the pickle key.
func convertMautrixSignal(s *source) {
	d := s.newBridgeDraft()
	config := s.name + "-imported"
	d.out["existingClaim"], d.out["configMap"] = s.name, fields{"name": config}
	s.spec.get("configMap").drop("the bridge runs with its own copy, on the volume")
	s.advise("save /data/config.yaml of the running bridge as the key config.yaml of a ConfigMap %s", config)
}

// newWorkloadDraft keeps the image, since a newer one would migrate the data, and leave no way back.
func (s *source) newWorkloadDraft() *draft {
	d := s.newLocalDraft()
	d.out["creationPolicy"] = adopt
	deployment := s.find("apps", "Deployment", s.namespace, s.name)
	containers := deployment.specField("template", "spec", "containers").list()
	if len(containers) > 0 && containers[0].get("image").peek() != "" {
		d.out["image"] = containers[0].get("image").peek()
	} else {
		s.advise("its Deployment was not among the objects: " +
			"set spec.image to what that runs, or the move is also an upgrade")
	}
	return d
}

func (s *source) newBridgeDraft() *draft {
	d := s.newWorkloadDraft()
	if namespace := s.spec.get("synapse", "namespace"); s.isElsewhere(namespace) {
		s.refuse(namespace.path, "a bridge of Pawl's must be in the namespace of its Synapse: move it there")
	}
	d.carry(s.spec, "synapse")
	return d
}

func (s *source) isElsewhere(namespace *field) bool {
	return !namespace.empty() && s.namespace != "" && !namespace.is(s.namespace)
}

func (d *draft) putLocal(reference *field, path ...string) {
	if namespace := reference.get("namespace"); d.isElsewhere(namespace) {
		namespace.lose("Pawl reads only the object's own namespace: copy the ConfigMap there")
	}
	if reference.get("name").is(d.name) {
		d.advise("%s has the name of the ConfigMap that synapse-operator owns, which is deleted with the old object: "+
			"copy it to another name, and name that", reference.path)
	}
	d.put(reference, path...)
}
